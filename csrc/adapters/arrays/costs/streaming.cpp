// Ops that pass over their operands once.
#include <algorithm>

#include "adapters/arrays/costs/models.h"

namespace opprof::arrays {

int64_t result_elements(PyObject* result) {
  if (PyTuple_Check(result) && PyTuple_GET_SIZE(result) > 0) result = PyTuple_GET_ITEM(result, 0);
  const auto array = as_array(result);
  return array ? array->elements() : 1;
}

namespace models {
namespace {

// Reads a `where=` mask, and gives how many of `elements` it selects. Negative if that is not known.
int64_t apply_mask(const OpCall& call, Tally& tally, int64_t elements) {
  // A mask is nearly always a keyword, and most calls have none.
  if (call.invocation.names == nullptr && call.invocation.dict == nullptr &&
      call.invocation.positional_count() < 4) {
    return elements;
  }
  PyObject* mask = nullptr;
  bool mask_was_written = false;
  call.for_each_argument([&](Role role, PyObject* value) {
    if (role == Role::kMask && value != Py_True && value != np.no_value) mask = value;
  });
  // To CuPy, None is no mask.
  const bool is_unset = mask == Py_None && has_device_argument(call.invocation);
  if (mask == nullptr || is_unset) return elements;
  call.for_each_argument([&](Role role, PyObject* value) {
    if (role == Role::kIn || role == Role::kOut) {
      if (const auto array = as_array(value)) tally.note(*array);
    }
    mask_was_written = mask_was_written || (role == Role::kOut && value == mask);
  });
  tally.depend_on_values();
  tally.read(mask);
  const std::optional<int64_t> count = count_true(mask);
  if (!count || mask_was_written) {
    tally.set_bytes_unknown();
    return Cost::kUnknown;
  }
  const int64_t selected = *count == 0 ? 0 : *count * (elements / Dims(mask).elements());
  tally.limit_elements(selected);
  return selected;
}

void set_flops_per_element(const OpCall& call, Tally& tally, int64_t elements) {
  if (elements >= 0 && call.spec.flops_per_element >= 0) {
    tally.set_flops(call.spec.flops_per_element * static_cast<double>(elements));
  }
}

int64_t diagonal_length(int64_t rows, int64_t columns, int64_t offset) {
  offset = std::clamp(offset, -rows, columns);
  return offset >= 0 ? std::min(rows, columns - offset) : std::min(rows + offset, columns);
}

// Whether `result` is a window on an input, or on memory that the call did not make.
bool is_view(PyObject* result, const Tally& tally) {
  const auto array = as_array(result);
  return array && (array->elements() == 0 || tally.has_read_from(*array));
}

// Where the parameters are not known, a tuple of numbers is more likely a shape than data.
void read_likely_data(const OpCall& call, Tally& tally) {
  call.for_each_argument([&](Role role, PyObject* value) {
    const bool is_options = PyTuple_Check(value) && Dims(value).rank() <= 1;
    if (role == Role::kIn && !is_options) tally.read(value);
  });
}

// An object of another library, such as a Dask array, may stand for work that was never done here.
bool is_foreign(PyObject* result) {
  return !as_array(result) && result != Py_None && !is_sequence(result) && number_bytes(result) == 0 &&
         !PyObject_TypeCheck(result, np.scalar_base_type);
}

}  // namespace

void operands(const OpCall& call, Tally& tally) {
  read_likely_data(call, tally);
  if (is_view(call.result, tally)) {
    tally.forget_reads();
  } else {
    tally.write_outputs(call);
  }
}

void kernel(const OpCall& call, Tally& tally) {
  tally.read_inputs(call);
  call.for_each_argument([&](Role role, PyObject* value) {
    if (is_written(role) && as_array(value)) tally.write(value);
  });
  tally.write(call.result);
}

void per_output(const OpCall& call, Tally& tally) {
  PyObject* const output = call.result != Py_None ? call.result : call.argument(0);
  const int64_t selected = apply_mask(call, tally, output != nullptr ? result_elements(output) : 0);
  tally.read_inputs(call);
  tally.write_outputs(call);
  if (tally.reads_are_known() || !is_foreign(call.result)) set_flops_per_element(call, tally, selected);
}

void per_input(const OpCall& call, Tally& tally) {
  const Dims input(call.argument(0));
  const int64_t selected = apply_mask(call, tally, input.elements());
  tally.read_inputs(call);
  tally.limit_elements(Cost::kUnknown);
  tally.write_outputs(call);
  if (input.is_known()) set_flops_per_element(call, tally, selected);
}

void early_exit(const OpCall& call, Tally& tally) {
  per_input(call, tally);
  // Over booleans these stop at the first element that settles the answer.
  if (Dims(call.argument(0)).is_boolean()) {
    tally.set_reads_unknown();
    tally.set_flops(Cost::kUnknown);
  }
}

void move(const OpCall& call, Tally& tally) {
  tally.read_inputs(call);
  tally.set_flops(0);
  const auto whole = as_array(call.result);
  if (!tally.reads_are_known() && whole && (!whole->owns_data || Py_REFCNT(call.result) > 1)) {
    // It came from a buffer or from `__array__`, which may or may not have copied it.
    tally.note(*whole);
    tally.set_bytes_unknown();
    return;
  }
  bool copied = false;
  for (PyObject* result : is_sequence(call.result) ? Items(call.result) : Items(&call.result, 1)) {
    // `out` is written even where it overlaps an input.
    if (is_view(result, tally) && result != call.argument("out")) {
      tally.note(*as_array(result));
    } else {
      tally.write(result);
      copied = true;
    }
  }
  if (!copied) tally.forget_reads();
}

void move_each(const OpCall& call, Tally& tally) {
  const size_t count = call.invocation.positional_count();
  if (!is_sequence(call.result) || Items(call.result).size() != count) {
    move(call, tally);
    return;
  }
  tally.set_flops(0);
  for (size_t at = 0; at < count; ++at) {
    PyObject* const input = call.invocation.positional(at);
    PyObject* const result = Items(call.result).begin()[at];
    if (const auto array = as_array(input); array && as_array(result)) {
      tally.note(*array);
      tally.note_order(*array);
      tally.note(*as_array(result));
    } else {
      tally.read(input);
      tally.write(result);
    }
  }
  if (!tally.reads_are_known()) tally.set_bytes_unknown();
}

void allocate(const OpCall& call, Tally& tally) {
  tally.set_flops(0);
  if (const auto array = as_array(call.result)) {
    tally.note(*array);
    tally.note_order(*array);
  }
}

void eye(const OpCall& call, Tally& tally) {
  allocate(call, tally);
  // It starts from zeros, which move nothing.
  const Dims matrix(call.result);
  const int64_t offset = integer_of(call.argument("k")).value_or(0);
  tally.write_bytes(diagonal_length(matrix[0], matrix[1], offset) * matrix.leaf_bytes());
}

void trace(const OpCall& call, Tally& tally) {
  const Dims stack(call.argument(0));
  bool is_understood = stack.is_known();
  const auto option = [&](std::string_view name, int64_t otherwise) {
    PyObject* const value = call.argument(name);
    is_understood = is_understood && (value == nullptr || integer_of(value));
    return integer_of(value).value_or(otherwise);
  };
  const int64_t elements =
      result_elements(call.result) *
      diagonal_length(stack[option("axis1", 0)], stack[option("axis2", 1)], option("offset", 0));
  if (!is_understood) {
    opaque(call, tally);
    return;
  }
  tally.limit_elements(elements);
  tally.read_inputs(call);
  tally.limit_elements(Cost::kUnknown);
  tally.write_outputs(call);
  set_flops_per_element(call, tally, elements);
}

void draw(const OpCall& call, Tally& tally) {
  read_likely_data(call, tally);
  tally.write_outputs(call);
}

void from_outside(const OpCall& call, Tally& tally) {
  tally.set_reads_unknown();
  tally.write_outputs(call);
}

void to_file(const OpCall& call, Tally& tally) {
  tally.read_inputs(call);
  tally.set_writes_unknown();
}

void opaque(const OpCall& call, Tally& tally) {
  tally.note_arguments(call);
  tally.set_bytes_unknown();
}

}  // namespace models
}  // namespace opprof::arrays
