#include "bindings/bindings.h"
#include "cache_model/setup.h"

using pybind11::literals::operator""_a;

namespace opprof {

void bind_cache(pybind11::module_& module) {
  module.def("set_cache_geometry", cache::set_geometry, "text"_a);
  module.def(
      "check_cache_geometry",
      [](const std::string& text) { cache::changed(cache::machine_geometry(), text); }, "text"_a);
}

}  // namespace opprof
