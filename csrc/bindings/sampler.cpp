#include "adapters/cpython/sampling.h"
#include "bindings/bindings.h"

namespace opprof {

void bind_sampler(pybind11::module_& module) {
  module.def("why_not_sampling", python::why_not_sampling);
  module.def("make_sampler_follow_session", python::make_sampler_follow_session);
  module.def("stop_sampler_before_fork", python::stop_sampler_before_fork);
  module.def("restart_sampler_in_parent", python::restart_sampler_in_parent);
}

}  // namespace opprof
