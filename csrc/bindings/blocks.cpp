#include "adapters/cpython/blocks.h"

#include "adapters/cpython/callers.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_blocks(const py::module_& module) {
  using python::ProfilerTimeBlock;
  using python::ScopeBlock;
  using python::UserOp;

  py::class_<ScopeBlock>(module, "ScopeBlock")
      .def(py::init([](const py::str& name) { return ScopeBlock(python::to_utf8(name.ptr())); }), "name"_a)
      .def("__enter__", &ScopeBlock::enter)
      .def(
          "__exit__", [](ScopeBlock& block, py::handle, py::handle, py::handle) { block.exit(); }, "kind"_a,
          "error"_a, "traceback"_a);

  py::class_<ProfilerTimeBlock>(module, "ProfilerTime")
      .def(py::init())
      .def("__enter__", &ProfilerTimeBlock::enter)
      .def(
          "__exit__", [](ProfilerTimeBlock& block, py::handle, py::handle, py::handle) { block.exit(); },
          "kind"_a, "error"_a, "traceback"_a);

  py::class_<python::LibraryImportBlock, ProfilerTimeBlock>(module, "LibraryImport").def(py::init());

  py::class_<UserOp>(module, "UserOp")
      .def(py::init([](const py::str& name, std::optional<int64_t> bytes_in, std::optional<int64_t> bytes_out,
                       std::optional<double> flops, bool repeatable) {
             const Cost cost{bytes_in.value_or(Cost::kUnknown), bytes_out.value_or(Cost::kUnknown),
                             flops.value_or(Cost::kUnknown)};
             return std::make_unique<UserOp>(python::to_utf8(name.ptr()), cost, repeatable);
           }),
           "name"_a, "bytes_in"_a, "bytes_out"_a, "flops"_a, "repeatable"_a)
      .def("__enter__", &UserOp::enter)
      .def(
          "__exit__", [](UserOp& op, py::handle kind, py::handle, py::handle) { op.exit(!kind.is_none()); },
          "kind"_a, "error"_a, "traceback"_a)
      .def(
          "_block_for_call",
          [](UserOp& op, py::handle function, py::handle args, py::handle kwargs) {
            return steal_or_throw(op.block_for_call(function.ptr(), args.ptr(), kwargs.ptr()));
          },
          "function"_a, "args"_a, "kwargs"_a);
}

}  // namespace opprof
