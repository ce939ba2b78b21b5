#include "adapters/arrays/rerun/error_state.h"

#include <algorithm>
#include <array>

#include "adapters/arrays/values.h"
#include "adapters/cpython/ref.h"

namespace opprof::arrays {
namespace {

using python::Ref;

// The state is a list of the buffer size, a mask of actions and a callback.
bool can_be_hidden_in_version_1() {
  constexpr int kBitsPerAction = 3;
  constexpr long kRaise = 2;  // ignore and warn come before it; call, print and log after
  const Ref state(PyObject_CallMethod(np.core_module, "geterrobj", nullptr));
  const Ref mask(state ? PySequence_GetItem(state.get(), 1) : nullptr);
  long actions = mask ? PyLong_AsLong(mask.get()) : -1;
  for (; actions > 0; actions >>= kBitsPerAction) {
    if (actions % (1L << kBitsPerAction) > kRaise) return false;
  }
  return actions == 0;
}

bool can_be_hidden_in_version_2() {
  const Ref state(PyObject_CallMethod(np.core_module, "_get_extobj_dict", nullptr));
  const auto can_be_hidden = [&](const char* error) {
    const std::string_view action = ascii_of(PyDict_GetItemString(state.get(), error));
    return action == "warn" || action == "ignore" || action == "raise";
  };
  constexpr std::array kErrors{"divide", "over", "under", "invalid"};
  return state && std::all_of(kErrors.begin(), kErrors.end(), can_be_hidden);
}

}  // namespace

bool floating_point_errors_can_be_hidden() {
  if (np.is_version_1 ? can_be_hidden_in_version_1() : can_be_hidden_in_version_2()) return true;
  PyErr_Clear();
  return false;
}

}  // namespace opprof::arrays
