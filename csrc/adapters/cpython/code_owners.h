// Whose code a frame runs: the user's, an installed package's or an array library's.
#pragma once

#include <Python.h>

#include <string>
#include <vector>

namespace opprof::python {

struct CodeName {
  std::string file;
  std::string function;
  int first_line = 0;
};

struct CodeOwner {
  enum Origin : uint8_t {
    kUser,
    kPackage,   // an installed package, or the standard library
    kLauncher,  // what started the program; a stack ends there
    kArrayLibrary,
    kImporter,
    kProfiler,
  };

  Origin origin = kUser;
  // True for kUser, for a model's `forward`, and for the packages that the flag `own` names.
  bool has_users_lines = true;
  // True for kUser, except for text with no file: under `python -c`, a package's `exec` has the same name.
  bool is_users_file = false;

  bool is_shown() const { return has_users_lines || origin == kPackage; }

  // The rules for nested ops and for reruns trust only this code, whoever's lines it has.
  bool is_trusted() const { return origin >= kArrayLibrary; }
};

// These need no GIL. The version goes up whenever an answer may have changed.
CodeOwner owner_of(const CodeName& code);
uint32_t code_owners_version();
// The path from the folder where packages are installed, or empty if the file is not there.
std::string package_path_of(const std::string& file);

// cloudpickle gives this file name to a function that it sends to a worker.
constexpr const char* kSentCodeFile = "<dynamic-code>";
// `code.file`, or for such a function the file that it came from, if that has been noted. Needs no GIL.
std::string true_file_of(const CodeName& code);

// The rest needs the GIL.
void note_file_of_sent_code(const CodeName& code, const std::string& file);

// Files under `prefix` are an array library's own wrappers.
void add_library_prefix(const std::string& prefix);
void set_launcher_file(const std::string& path);
// `package_folders` hold installed code, as every site-packages does. Each folder ends with a slash.
void set_folders(const std::vector<std::string>& package_folders, const std::string& profiler_folder);
// Names as they are imported, or "all".
void set_own_packages(const std::vector<std::string>& names);

// Lone surrogates, as in an undecodable file name, come out escaped. Neither needs the GIL.
std::string to_utf8(PyObject* text);
std::string to_utf8(int kind, const void* data, Py_ssize_t length);

}  // namespace opprof::python
