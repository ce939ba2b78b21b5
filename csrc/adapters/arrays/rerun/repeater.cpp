#include "adapters/arrays/rerun/repeater.h"

#include <algorithm>
#include <array>

#include "adapters/arrays/costs/selection.h"
#include "adapters/arrays/rerun/error_state.h"
#include "adapters/arrays/rerun/plain_arguments.h"
#include "adapters/cpython/callers.h"

namespace opprof::arrays {
namespace {

uint64_t mix_magnitude(uint64_t hash, int64_t number) {
  return mix(hash, static_cast<uint64_t>(bit_width(static_cast<uint64_t>(number))));
}

// Mixes in what decides an op's time: dtypes, layouts, and the magnitudes of dimensions and counts.
uint64_t mix_size(uint64_t hash, PyObject* value, bool may_be_a_count, int depth) {
  if (const auto array = as_array(value)) {
    hash = mix(hash, (uint64_t{dtype_of(*array->descr)} << 8U) | (array->is_row_major ? 1U : 0U) |
                         (array->is_column_major ? 2U : 0U));
    for (int axis = 0; axis < array->rank; ++axis) hash = mix_magnitude(hash, array->dims[axis]);
  } else if (is_sequence(value) && depth < 2) {
    const Items items(value);
    hash = mix_magnitude(hash, static_cast<int64_t>(items.size()));
    for (PyObject* item : Items(items.begin(), std::min<size_t>(items.size(), 8))) {
      hash = mix_size(hash, item, may_be_a_count, depth + 1);
    }
  } else if (PyUnicode_CheckExact(value)) {
    hash = mix(hash, static_cast<uint64_t>(PyObject_Hash(value)));
  } else if (const auto count = may_be_a_count ? integer_of(value) : std::nullopt) {
    hash = mix_magnitude(hash, *count);
  }
  return hash;
}

// Any other exception came from outside, as when a watchdog thread raises a timeout in this one.
bool may_come_from_library(const python::HeldError& error) {
  const std::array kinds{PyExc_ArithmeticError, PyExc_AssertionError, PyExc_AttributeError, PyExc_LookupError,
                         PyExc_MemoryError,     PyExc_RuntimeError,   PyExc_SystemError,    PyExc_TypeError,
                         PyExc_ValueError,      PyExc_Warning};
  return std::any_of(kinds.begin(), kinds.end(), [&](PyObject* kind) { return error.is_a(kind); });
}

}  // namespace

uint64_t ScratchRepeater::rerun_key() const {
  uint64_t hash = mix(call_.spec.op, 0);
  call_.for_each_argument(
      [&](Role role, PyObject* value) { hash = mix_size(hash, value, role == Role::kOther, 0); });
  if (!call_.spec.is_assignment) return hash;
  const Selection selection(*as_array(call_.invocation.self), call_.invocation.args[0]);
  return mix_magnitude(hash, selection.elements());
}

bool ScratchRepeater::can_follow_own_call() const {
  bool writes_an_argument = false;
  call_.for_each_argument([&](Role role, PyObject* value) {
    writes_an_argument = writes_an_argument || (is_written(role) && value != Py_None);
  });
  return !writes_an_argument;
}

bool ScratchRepeater::open() {
  reason_ = check_arguments(call_, arrays_.array_type());
  if (reason_ == NoRerunReason::kNo && !floating_point_errors_can_be_hidden())
    reason_ = NoRerunReason::kUnsafe;
  if (reason_ == NoRerunReason::kNo) reason_ = stand_ins_.emplace().make(call_, arrays_);
  if (reason_ == NoRerunReason::kNo && !muted_warnings_.emplace(python::MutedWarnings::From::kLibraryCode)) {
    reason_ = NoRerunReason::kUnsafe;
  }
  return reason_ == NoRerunReason::kNo;
}

bool ScratchRepeater::prepare_run() {
  // Ctrl-C must not have to wait for every run.
  if (PyErr_CheckSignals() != 0) {
    interruption_ = python::HeldError::take();
    return false;
  }
  if (!muted_warnings_ || !muted_warnings_->renew()) {
    reason_ = NoRerunReason::kUnsafe;
    return false;
  }
  return (stand_ins_ && stand_ins_->refresh(arrays_)) || give_up_on_error();
}

bool ScratchRepeater::run() {
  result_ = python::Ref(stand_ins_ ? stand_ins_->call() : nullptr);
  return result_ || give_up_on_error();
}

void ScratchRepeater::close() {
  muted_warnings_.reset();
  stand_ins_.reset();
}

bool ScratchRepeater::give_up_on_error() {
  // Each of f2py's modules, such as SciPy's BLAS, has its own exception class called `error`.
  const auto* const type = reinterpret_cast<PyTypeObject*>(PyErr_Occurred());
  const bool is_from_f2py = type != nullptr && std::string_view(type->tp_name) == "error";
  python::HeldError error = python::HeldError::take();
  reason_ = error.is_a(PyExc_MemoryError) ? NoRerunReason::kScratch : NoRerunReason::kRaised;
  // With plain arguments, the user's code can only have got in as a signal handler.
  if (!(is_from_f2py || may_come_from_library(error)) ||
      python::passes_through_user_code(error.traceback())) {
    interruption_ = std::move(error);
  }
  return false;
}

bool ScratchRepeater::raise_interruption() {
  if (!interruption_) return false;
  interruption_.raise();
  return true;
}

}  // namespace opprof::arrays
