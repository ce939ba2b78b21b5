#include "adapters/cpython/interpreter.h"
#include "bindings/bindings.h"

namespace opprof {

void bind_sampler(pybind11::module_& module) {
  module.def("unsupported_interpreter", []() -> std::optional<std::string> {
    const char* const reason = python::unsupported_interpreter();
    return reason != nullptr ? std::optional<std::string>(reason) : std::nullopt;
  });
}

}  // namespace opprof
