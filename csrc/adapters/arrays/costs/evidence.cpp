#include "adapters/arrays/costs/evidence.h"

#include <cstring>
#include <utility>
#include <vector>

#include "adapters/arrays/costs/blas_threads.h"
#include "adapters/arrays/costs/operand_text.h"
#include "adapters/arrays/values.h"
#include "adapters/cpython/interpreter.h"
#include "core/session.h"
#include "opprof_sources.h"

namespace opprof::arrays {
namespace {

using Family = OpSpec::Family;

// A reduction over shorter runs is slow however they lie.
constexpr int64_t kLeastReducedRun = 16;

struct AddToRecord {
  Record& record;
  mutable bool has_added = false;

  void operator()(const char* name, int64_t amount) const {
    // Interning takes a lock. A literal's address is as good as its text.
    static auto& ids = *new std::vector<std::pair<const char*, CounterId>>;
    auto found = std::find_if(ids.begin(), ids.end(), [&](const auto& id) { return id.first == name; });
    if (found == ids.end()) found = ids.emplace(ids.end(), name, Session::instance().intern_counter(name));
    record.add_counter(found->second, amount);
    has_added = true;
  }
};

// The first few arrays that a call reads whole, then its result.
class Arrays {
 public:
  explicit Arrays(const OpCall& call) : result_(as_array(call.result)) {
    call.for_each_argument([&](Role role, PyObject* value) {
      for (PyObject* item : Items::of_tuple_or_one(value)) was_given_result_ |= item == call.result;
      const auto array = role == Role::kIn || role == Role::kInOut ? as_array(value) : std::nullopt;
      is_on_device_ |= array && array->is_on_device;
      if (array && inputs_ + 1 < operands_.size()) operands_[inputs_++] = *array;
    });
    if (result_) operands_[inputs_] = *result_;
  }

  const Operand* data() const { return operands_.data(); }
  size_t inputs() const { return inputs_; }
  size_t with_result() const { return inputs_ + (result_ ? 1 : 0); }
  const Operand* result() const { return result_ ? &operands_[inputs_] : nullptr; }
  bool is_on_device() const { return is_on_device_ || (result_ && result_->is_on_device); }
  bool was_given_result() const { return was_given_result_; }

 private:
  std::array<Operand, 5> operands_{};
  size_t inputs_ = 0;
  std::optional<Array> result_;
  bool was_given_result_ = false;
  bool is_on_device_ = false;
};

void note_sources(const Arrays& arrays, const AddToRecord& add) {
  if (arrays.is_on_device()) return;
  for (size_t at = 0; at < arrays.with_result(); ++at)
    evidence::note_source(arrays.data()[at], at < arrays.inputs(), add);
}

void follow_results(const Arrays& arrays, evidence::Place place, const AddToRecord& add) {
  thread_local evidence::RecentResults recent;
  const Operand* const result = arrays.result();
  bool overwrote_temporary = false;
  for (size_t at = 0; at < arrays.inputs(); ++at) {
    const uintptr_t address = arrays.data()[at].address;
    const bool is_temporary = recent.note_read(address, place, add);
    overwrote_temporary |= is_temporary && result != nullptr && result->address == address;
  }
  if (result == nullptr) return;
  const int64_t bytes = result->elements() * result->item_bytes;
  if (overwrote_temporary) {
    recent.note_written(result->address, bytes, place);
  } else if (!arrays.was_given_result()) {
    // It is no view either: that moves no bytes, and does not come here.
    recent.note_new(result->address, bytes, place, add);
  }
}

// Judged by its first, middle and last elements. Strings, fractions and huge integers fit no numeric dtype.
bool holds_boxed_numbers(const Array& array) {
  if (array.elements() == 0) return false;
  for (const int64_t halves : {0, 1, 2}) {
    const char* at = array.data();
    for (int axis = 0; axis < array.rank; ++axis)
      at += (array.dims[axis] - 1) * halves / 2 * array.strides[axis];
    PyObject* element = nullptr;
    std::memcpy(static_cast<void*>(&element), at, sizeof(PyObject*));
    if (element == nullptr) return false;
    int overflow = 0;
    if (PyLong_CheckExact(element)) PyLong_AsLongLongAndOverflow(element, &overflow);
    if (overflow != 0 || !(PyLong_CheckExact(element) || PyFloat_Check(element) || PyBool_Check(element) ||
                           PyComplex_Check(element) || scalar_type_of(element) != nullptr)) {
      return false;
    }
  }
  return true;
}

// False if there are none.
bool note_objects(const OpCall& call, const AddToRecord& add) {
  bool has_objects = false;
  bool are_numbers = true;
  const auto look_at = [&](PyObject* value) {
    const auto array = as_array(value);
    if (!array || array->descr->type_number != kObjectTypeNumber) return;
    has_objects = true;
    are_numbers = are_numbers && holds_boxed_numbers(*array);
  };
  call.for_each_argument([&](Role /*role*/, PyObject* value) { look_at(value); });
  if (!has_objects) return false;
  look_at(call.result);
  if (are_numbers) add("boxed_number_calls", 1);
  return true;
}

void note_product(const OpCall& call, const Arrays& arrays, double flops, const AddToRecord& add) {
  if (arrays.inputs() != 2) return;
  const Operand& left = arrays.data()[0];
  const Operand& right = arrays.data()[1];
  if (call.spec.family == Family::kDot && std::max(left.rank, right.rank) > 2) add("stacked_dot_calls", 1);
  // For `a @ a.T`, NumPy has BLAS work out one triangle of the result.
  if (left.address == right.address && left.rank >= 2 && left.rank == right.rank && flops > 0 &&
      PyObject_TypeCheck(call.result, np.array_type)) {
    const int last = left.rank - 1;
    if (left.strides[last] == right.strides[last - 1] && left.dims[last - 1] == right.dims[last]) {
      add("spared_flops", static_cast<int64_t>(flops / 2));
    }
  }
  // Since 2.3 `matmul` copies such an operand itself, as `dot` always has.
  if (call.spec.family == Family::kDot) return;
  for (const Operand* factor : {&left, &right}) {
    const int axis = evidence::fastest_axis(*factor);
    if (axis >= 0 && factor->strides[axis] != factor->item_bytes) {
      add("strided_calls", 1);
      return;
    }
  }
}

void note_subnormals(const OpCall& call, const AddToRecord& add) {
  bool found = false;
  const auto look_at = [&](PyObject* value) {
    const auto array = as_array(value);
    found = found || (array && !array->is_on_device && array->descr->kind == 'f' &&
                      !is_swapped(*array->descr) && evidence::has_subnormals(*array));
  };
  call.for_each_argument([&](Role role, PyObject* value) {
    if (role == Role::kIn) look_at(value);
  });
  look_at(call.result);
  if (found) add("subnormal_calls", 1);
}

// A subclass of ndarray, or as an operand any class that Python code has defined, such as a Series.
bool is_foreign(PyObject* value, Role role) {
  if (PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) == 0 || value == np.no_value) return false;
  if (role == Role::kOther) return PyObject_TypeCheck(value, np.array_type) != 0;
  return !PyLong_Check(value) && scalar_type_of(value) == nullptr;
}

// Each session numbers its stacks anew.
uint64_t line_of(const Description& description) {
  return (static_cast<uint64_t>(Session::instance().began_at_ns()) << 20U) + description.stack;
}

}  // namespace

void add_operands(const OpCall& call, const Description& description, Record& record) {
  // The GIL guards it.
  static auto& counters = *new evidence::OperandCounters;
  const int64_t bytes = description.cost.known_bytes_in() + description.cost.known_bytes_out();
  const CounterId counter = counters.counter_of(
      evidence::site_of(line_of(description), description.op, bytes),
      [&](auto& writer) { OperandDescriber(call, writer).describe(); },
      [](const std::string& name) { return Session::instance().intern_counter(name); });
  if (counter != 0) record.add_counter(counter, 1);
}

void note_foreign_arguments(const OpCall& call, Record& record) {
  constexpr size_t kMostItems = 8;
  bool found = false;
  call.for_each_argument([&](Role role, PyObject* value) {
    const Items items = is_sequence(value) ? Items(value) : Items(&value, 1);
    for (PyObject* item : Items(items.begin(), std::min(items.size(), kMostItems)))
      found |= is_foreign(item, role);
  });
  if (found) AddToRecord{record}(evidence::kForeignOperands, 1);
}

void add_sources(const OpCall& call, Record& record) { note_sources(Arrays(call), AddToRecord{record}); }

bool searches_large_table(const OpCall& call) {
  const Dims table(call.argument(call.spec.role_at(0) == Role::kSource ? 0 : 1));
  return table.is_known() && table.elements() * table.leaf_bytes() >= evidence::kLeastCallBytes;
}

bool add_evidence_of_large_call(const OpCall& call, const Description& description, Record& record) {
  const AddToRecord add{record};
  const Arrays arrays(call);
  add_operands(call, description, record);
  follow_results(arrays, {line_of(description), python::innermost_frame().offset}, add);
  note_blas_threads(call.spec.op, record);
  note_sources(arrays, add);
  switch (call.spec.family) {
    case Family::kPower:
      if (const auto exponent = number_of(call.argument(1))) evidence::note_exponent(*exponent, add);
      [[fallthrough]];
    case Family::kElementwise: evidence::note_walk(arrays.data(), arrays.with_result(), add); break;
    case Family::kReduction:
      if (const int axis = arrays.inputs() > 0 ? evidence::fastest_axis(*arrays.data()) : -1;
          axis >= 0 && arrays.data()->dims[axis] >= kLeastReducedRun) {
        evidence::note_walk(arrays.data(), 1, add);
      }
      break;
    case Family::kDot:
    case Family::kProduct: note_product(call, arrays, description.cost.flops, add); break;
    default: break;
  }
  const int64_t bytes = description.cost.known_bytes_in() + description.cost.known_bytes_out();
  if (bytes >= evidence::kLeastSampledBytes && description.cost.flops > 0) note_subnormals(call, add);
  const bool has_objects = call.spec.family != Family::kOther && note_objects(call, add);
  const bool is_followed = bytes >= evidence::kLeastResultBytes;
  return add.has_added || has_objects || is_followed || call.spec.family == Family::kPower;
}

}  // namespace opprof::arrays
