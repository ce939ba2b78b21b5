// Finds the user's line behind an op. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <string>

#include "core/session.h"

namespace opprof::python {

struct Caller {
  const void* frame = nullptr;  // the nearest outside the libraries; good only for comparing
  StackId stack = 0;
};

// Frames of files under `prefix` are skipped.
void add_library_prefix(const std::string& prefix);

// A stack ends at a frame of this file: what lies beyond only launched the program.
void set_launcher_file(const std::string& path);

// Keeps at most `depth` frames. A line that was seen before costs one lookup a frame.
Caller find_caller(Session& session, int depth);

// Stands for a frame since which whatever runs counts as the library's.
inline const void* const kEveryFrame = &kEveryFrame;

// False if the user's code has been called from `outer_frame`, or if that frame is another greenlet's.
bool only_library_code_runs_since(const void* outer_frame);

// Whether the user's code is among the frames of a traceback, which may be null.
bool passes_through_user_code(PyObject* traceback);

// Lets go of the code objects that are remembered.
void forget_call_sites();

// Lone surrogates, as in an undecodable file name, come out escaped.
std::string to_utf8(PyObject* text);

}  // namespace opprof::python
