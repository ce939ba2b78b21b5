// The user's line and the layers that each line of Inductor's generated Python was compiled from.
#pragma once

#include <Python.h>

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "adapters/torch/link.h"

namespace opprof::python {

using SourceLine = std::tuple<std::string, int, std::string>;         // file, line and function
using LayerNames = std::vector<std::pair<std::string, std::string>>;  // name and class, outermost first

// `globals` are the generated module's. These two need the GIL.
void set_origin(PyObject* globals, int line, const std::optional<SourceLine>& source,
                const LayerNames& layers);
void forget_origins();

// Null unless the calling thread is at such a line.
const pytorch::Origin* running_origin();
// Goes up whenever that answer may have changed.
uint32_t origins_version();

}  // namespace opprof::python
