// What an adapter knows about an op before it is called.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/cpython/invocation.h"
#include "core/records/key.h"

namespace opprof::arrays {

// What an op does with an argument. A call with an array in a kOther place is never rerun.
enum class Role : uint8_t {
  kOther,
  kIn,
  kSource,  // only the part that is gathered or searched is read
  kLike,    // only its shape and dtype matter
  kMask,    // `where=`
  kOut,
  kInOut,
  kScatter,  // only the part that the indices name is written
  kVeto,     // unless it is false, the op may overwrite its input
};

inline bool is_written(Role role) {
  return role == Role::kOut || role == Role::kInOut || role == Role::kScatter;
}

class Tally;
struct OpCall;

// Works out the cost of a call that succeeded.
using Model = void (*)(const OpCall& call, Tally& tally);

struct Parameter {
  std::string name;
  Role role;
};

// Specs are never freed, so a call that outlasts its hook still has one.
struct OpSpec {
  // Which evidence is gathered for findings.
  enum class Family : uint8_t { kOther, kElementwise, kPower, kReduction, kProduct, kDot, kSort };

  // What it takes to make one.
  struct Recipe {
    std::string library;
    std::string name;
    std::string category;
    std::string model;       // "relay" and "unknown" are the two under which other ops get rows
    std::string parameters;  // as in "a:in axis out:out * where:mask", or "*operands:in out:out"
    std::optional<double> flops_per_element;
    NoRerunReason no_rerun_reason = NoRerunReason::kNo;
    bool needs_finite_input = false;
    bool is_elementwise_ufunc = false;  // its plain call, not one of its methods
  };

  // Throws std::invalid_argument for a model or role that does not exist.
  static const OpSpec& of(const Recipe& recipe);

  OpId op = 0;
  Model model = nullptr;
  double flops_per_element = -1;
  NoRerunReason no_rerun_reason = NoRerunReason::kNo;
  Family family = Family::kOther;
  bool owns_work = true;
  bool is_always_relay = false;
  bool is_assignment = false;
  bool is_fft = false;
  bool needs_finite_input = false;
  bool is_elementwise_ufunc = false;
  bool has_shared_model = true;  // not one from `add_model`
  std::vector<Parameter> parameters;
  size_t positional_count = 0;
  Role other_positional = Role::kOther;
  Role other_keyword = Role::kOther;

  Role role_at(size_t position) const {
    return position < positional_count ? parameters[position].role : other_positional;
  }
  Role role_of(PyObject* keyword) const;
};

// One call of an op. `result` is null until it has returned.
struct OpCall {
  const OpSpec& spec;
  const python::Invocation& invocation;
  PyObject* result = nullptr;

  // Calls `visit(role, value)`.
  template <class Visit>
  void for_each_argument(const Visit& visit) const {
    for (size_t at = 0; at < invocation.positional_count(); ++at)
      visit(spec.role_at(at), invocation.positional(at));
    invocation.for_each_keyword([&](PyObject* name, PyObject* value) { visit(spec.role_of(name), value); });
  }

  // Null if it was left out or is None.
  PyObject* argument(size_t position) const;
  PyObject* argument(std::string_view name) const;

 private:
  PyObject* keyword(std::string_view name) const;
};

}  // namespace opprof::arrays
