#include "adapters/compiled/adapter.h"
#include "adapters/compiled/callbacks.h"
#include "adapters/compiled/costs/models.h"
#include "adapters/compiled/jit.h"
#include "adapters/compiled/operands.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_compiled(py::module_& module) {
  using compiled::Recipe;

  compiled::add_models();
  py::enum_<Recipe::Kind>(module, "CompiledKind")
      .value("BY_OPERANDS", Recipe::Kind::kByOperands)
      .value("ALWAYS", Recipe::Kind::kAlways)
      .value("UNLESS_OVERRIDDEN", Recipe::Kind::kUnlessOverridden)
      .value("JIT", Recipe::Kind::kJit)
      .value("RUN_MARKER", Recipe::Kind::kRunMarker)
      .value("IGNORED", Recipe::Kind::kIgnored);
  using RecipeFields = std::tuple<Recipe::Kind, std::string, std::optional<const arrays::OpSpec*>,
                                  std::optional<const arrays::OpSpec*>, py::object>;
  module.def(
      "compiled_add_extension",
      [](py::handle extension_module, const py::bytes& path, std::string library, std::string prefix,
         const std::map<std::string, RecipeFields>& recipes, bool only_recipes) {
        compiled::Extension extension{std::move(library), std::move(prefix), {}, only_recipes};
        for (const auto& [key, fields] : recipes) {
          const auto& [kind, name, spec, backward_spec, runtime] = fields;
          extension.recipes[key] = {kind, name, spec.value_or(nullptr), backward_spec.value_or(nullptr),
                                    python::Ref::share(runtime.is_none() ? nullptr : runtime.ptr())};
        }
        compiled::add_extension(extension_module.ptr(), std::string(path), std::move(extension));
      },
      "module"_a, "path"_a, "library"_a, "prefix"_a, "recipes"_a, "only_recipes"_a);
  module.def(
      "compiled_attach",
      [](py::handle exec_dynamic, py::handle on_import, bool watch_callbacks) {
        compiled::may_watch_callbacks = watch_callbacks;
        compiled::attach(exec_dynamic.ptr(), on_import.ptr());
      },
      "exec_dynamic"_a, "on_import"_a, "watch_callbacks"_a);
  module.def("compiled_detach", compiled::detach);
  module.def(
      "compiled_set_override_check", [](py::handle check) { compiled::set_override_check(check.ptr()); },
      "check"_a);
  module.def("compiled_begin_compiling", compiled::begin_compiling);
  module.def("compiled_end_compiling", compiled::end_compiling);
}

}  // namespace opprof
