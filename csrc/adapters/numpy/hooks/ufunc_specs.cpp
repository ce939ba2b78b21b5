#include "adapters/numpy/hooks/ufunc_specs.h"

#include <algorithm>
#include <cstring>

#include "adapters/cpython/callers.h"

namespace opprof::numpy {
namespace {

std::string name_of(const Ufunc& ufunc) {
  if (ufunc.name == nullptr) return "ufunc";
  // The file must be valid UTF-8, whatever bytes another package chose.
  const python::Ref name(
      PyUnicode_DecodeUTF8(ufunc.name, static_cast<Py_ssize_t>(std::strlen(ufunc.name)), "replace"));
  if (name) return python::to_utf8(name.get());
  PyErr_Clear();
  throw std::bad_alloc();
}

// `frompyfunc` makes one loop, on objects, and keeps the function.
bool calls_python(const Ufunc& ufunc) {
  return ufunc.object != nullptr && ufunc.loop_count == 1 && ufunc.types != nullptr &&
         std::all_of(ufunc.types, ufunc.types + ufunc.arguments,
                     [](char type) { return type == kObjectTypeNumber; });
}

std::string call_parameters(int inputs, int outputs) {
  std::string parameters;
  for (int at = 0; at < inputs; ++at) parameters += "x:in ";
  for (int at = 0; at < outputs; ++at) parameters += "out:out ";
  return parameters + "* where:mask";
}

void describe_call(const Ufunc& ufunc, bool is_trusted, OpSpec::Recipe& recipe) {
  recipe.parameters = call_parameters(ufunc.inputs, ufunc.outputs);
  if (ufunc.has_core_dimensions == 0) {
    recipe.is_elementwise_ufunc = true;
    return;
  }
  const std::string& name = recipe.name;
  const bool is_product =
      is_trusted && (name == "matmul" || name == "vecdot" || name == "matvec" || name == "vecmat");
  recipe.category = is_product ? "gemm" : "other";
  recipe.model = is_product ? name : "lapack";
}

}  // namespace

const OpSpec& spec_of_ufunc(const Ufunc& ufunc, UfuncMethod method, const char* trusted_library) {
  const bool is_trusted = trusted_library != nullptr;
  OpSpec::Recipe recipe{
      is_trusted ? trusted_library : "numpy", name_of(ufunc), "elementwise", "per_output", "", std::nullopt};
  if (is_trusted) recipe.flops_per_element = 1;
  recipe.no_rerun_reason = is_trusted ? NoRerunReason::kNo : NoRerunReason::kUnsafe;
  const auto describe_reduction = [&](const char* parameters) {
    recipe.category = "reduction";
    const bool is_logical = recipe.name == "logical_and" || recipe.name == "logical_or";
    recipe.model = method == UfuncMethod::kReduce && is_logical ? "early_exit" : "per_input";
    recipe.parameters = parameters;
  };
  switch (method) {
    case UfuncMethod::kCall: describe_call(ufunc, is_trusted, recipe); break;
    case UfuncMethod::kReduce:
      describe_reduction("array:in axis dtype out:out keepdims initial where:mask");
      break;
    case UfuncMethod::kAccumulate: describe_reduction("array:in axis dtype out:out"); break;
    case UfuncMethod::kReduceat:
      describe_reduction("array:in indices:in axis dtype out:out");
      recipe.model = "reduceat";
      break;
    case UfuncMethod::kOuter: recipe.parameters = call_parameters(2, 0); break;
    case UfuncMethod::kAt:
      recipe.category = "index";
      recipe.model = "at";
      recipe.parameters = "a:scatter indices:in b:in";
      break;
  }
  if (method != UfuncMethod::kCall)
    recipe.name += std::string(".") + kUfuncMethodNames[static_cast<size_t>(method)];
  if (calls_python(ufunc)) recipe.model = "relay";
  return OpSpec::of(recipe);
}

}  // namespace opprof::numpy
