// Writes a call's arguments and result to an OperandDigest or an OperandText. It runs no Python code.
#pragma once

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/values.h"
#include "opprof_operands.h"

namespace opprof::arrays {

template <class Writer>
class OperandDescriber {
 public:
  OperandDescriber(const OpCall& call, Writer& writer) : call_(call), writer_(writer) {}

  void describe() {
    const OpSpec& spec = call_.spec;
    const size_t count = std::min(call_.invocation.positional_count(), kMostArguments);
    for (size_t at = 0; at < count; ++at) {
      argument(at < spec.positional_count ? std::string_view(spec.parameters[at].name) : "", spec.role_at(at),
               call_.invocation.positional(at));
    }
    call_.invocation.for_each_keyword(
        [&](PyObject* name, PyObject* value) { argument(ascii_of(name), spec.role_of(name), value); });
    writer_.word("->");
    write(call_.result, false, 0);
  }

 private:
  static constexpr size_t kMostArguments = 8;
  static constexpr size_t kMostItems = 6;

  void argument(std::string_view name, Role role, PyObject* value) {
    const bool is_input = role != Role::kOther && role != Role::kOut && role != Role::kMask;
    if (!is_input && (name.empty() || value == Py_None || value == np.no_value)) return;
    if (!is_input) writer_.key(name);
    // The value of an operand changes from call to call, and its type says enough. An exponent is an option.
    write(value, !is_input || call_.spec.family == OpSpec::Family::kPower, 0);
  }

  void write(PyObject* value, bool with_number, int depth) {
    if (const auto array = as_array(value)) {
      const Descr& descr = *array->descr;
      const char kind = is_builtin(descr) ? descr.kind : 'V';
      writer_.array({kind, array->item_bytes, is_swapped(descr) ? descr.byte_order : '\0'}, array->dims,
                    array->is_row_major ? nullptr : array->strides, array->rank);
    } else if (const auto number = with_number ? number_of(value) : std::nullopt) {
      writer_.number(*number);
    } else if (const ScalarType* const scalar = scalar_type_of(value)) {
      writer_.array({scalar->kind, scalar->item_bytes}, nullptr, nullptr, 0);
    } else if (PyFloat_Check(value) || PyLong_Check(value)) {
      writer_.word(PyFloat_Check(value) ? "float" : "int");
    } else if (is_sequence(value)) {
      write_sequence(value, with_number, depth);
    } else {
      writer_.word("_");
    }
  }

  void write_sequence(PyObject* value, bool with_number, int depth) {
    if (const Items items(value); depth == 0 && items.size() <= kMostItems) {
      writer_.word("(");
      for (PyObject* item : items) write(item, with_number, 1);
      writer_.word(")");
      return;
    }
    const Dims dims(value);
    std::array<int64_t, kMaxRank> sizes;
    for (int axis = 0; axis < dims.rank(); ++axis) sizes[static_cast<size_t>(axis)] = dims[axis];
    writer_.word("list");
    writer_.sizes(sizes.data(), dims.rank());
  }

  const OpCall& call_;
  Writer& writer_;
};

}  // namespace opprof::arrays
