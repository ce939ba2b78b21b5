#include "adapters/arrays/op_spec.h"

#include <map>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include "adapters/arrays/costs/models.h"
#include "core/session.h"

namespace opprof::arrays {
namespace {

Role role_named(std::string_view name) {
  static const std::map<std::string_view, Role> roles{
      {"", Role::kOther},      {"in", Role::kIn},           {"source", Role::kSource},
      {"like", Role::kLike},   {"mask", Role::kMask},       {"out", Role::kOut},
      {"inout", Role::kInOut}, {"scatter", Role::kScatter}, {"veto", Role::kVeto}};
  const auto found = roles.find(name);
  if (found == roles.end()) throw std::invalid_argument("no role is called " + std::string(name));
  return found->second;
}

void parse_parameters(const std::string& text, OpSpec& spec) {
  std::istringstream words(text);
  bool keyword_only = false;
  for (std::string word; words >> word;) {
    const size_t colon = word.find(':');
    const Role role = role_named(colon == std::string::npos ? "" : std::string_view(word).substr(colon + 1));
    if (word.rfind("**", 0) == 0) {
      spec.other_keyword = role;
    } else if (word[0] == '*') {
      spec.other_positional = role;
      keyword_only = true;
    } else {
      spec.parameters.push_back({word.substr(0, colon), role});
      if (!keyword_only) spec.positional_count = spec.parameters.size();
    }
  }
}

OpSpec::Family family_of(const OpSpec::Recipe& recipe) {
  using Family = OpSpec::Family;
  if (recipe.name == "power" || recipe.name == "float_power") return Family::kPower;
  if (recipe.name == "dot") return Family::kDot;
  if (recipe.category == "gemm") return Family::kProduct;
  if (recipe.category == "reduction") return Family::kReduction;
  if (recipe.category == "sort") return Family::kSort;
  // The operands of `outer` do not line up.
  const bool is_outer = recipe.name.find("outer") != std::string::npos;
  return recipe.category == "elementwise" && !is_outer ? Family::kElementwise : Family::kOther;
}

OpSpec build(const OpSpec::Recipe& recipe) {
  OpSpec spec;
  spec.model = model_named(recipe.model);
  spec.flops_per_element = recipe.flops_per_element.value_or(Cost::kUnknown);
  spec.no_rerun_reason = recipe.no_rerun_reason;
  spec.is_always_relay = recipe.model == "relay";
  spec.owns_work = !spec.is_always_relay && recipe.model != "unknown";
  spec.is_fft = recipe.category == "fft";
  spec.is_assignment = recipe.model == "setitem";
  spec.needs_finite_input = recipe.needs_finite_input;
  spec.family = family_of(recipe);
  spec.is_elementwise_ufunc = recipe.is_elementwise_ufunc;
  spec.has_shared_model = is_shared_model(recipe.model);
  parse_parameters(recipe.parameters, spec);
  spec.op = Session::instance().intern_op({recipe.name, recipe.category, recipe.library});
  return spec;
}

PyObject* unless_absent(PyObject* value) {
  return value == Py_None || value == np.no_value ? nullptr : value;
}

}  // namespace

const OpSpec& OpSpec::of(const Recipe& recipe) {
  auto key = std::tuple(recipe.library, recipe.name, recipe.category, recipe.model, recipe.parameters,
                        recipe.flops_per_element, recipe.no_rerun_reason, recipe.needs_finite_input,
                        recipe.is_elementwise_ufunc);
  static auto& specs = *new std::map<decltype(key), OpSpec>;
  const auto found = specs.find(key);
  return found != specs.end() ? found->second : specs.emplace(std::move(key), build(recipe)).first->second;
}

Role OpSpec::role_of(PyObject* keyword) const {
  const std::string_view name = ascii_of(keyword);
  for (const Parameter& parameter : parameters) {
    if (parameter.name == name) return parameter.role;
  }
  return name == "out" ? Role::kOut : other_keyword;
}

PyObject* OpCall::keyword(std::string_view name) const {
  PyObject* found = nullptr;
  invocation.for_each_keyword([&](PyObject* keyword, PyObject* value) {
    if (ascii_of(keyword) == name) found = value;
  });
  return unless_absent(found);
}

PyObject* OpCall::argument(size_t position) const {
  if (position < invocation.positional_count()) return unless_absent(invocation.positional(position));
  return position < spec.positional_count ? keyword(spec.parameters[position].name) : nullptr;
}

PyObject* OpCall::argument(std::string_view name) const {
  for (size_t position = 0; position < spec.positional_count; ++position) {
    if (spec.parameters[position].name == name) return argument(position);
  }
  return keyword(name);
}

}  // namespace opprof::arrays
