// Matrix products and their kin.
#include <cmath>

#include "adapters/arrays/costs/models.h"
#include "costs/flops.h"

namespace opprof::arrays::models {
namespace {

struct Factors {
  Dims left;
  Dims right;

  // Counts the traffic too.
  Factors(const OpCall& call, Tally& tally) : left(call.argument(0)), right(call.argument(1)) {
    lapack(call, tally);
  }

  bool are_known() const { return left.is_known() && right.is_known(); }
};

void set_product(const OpCall& call, Tally& tally, int64_t m, int64_t n, int64_t k) {
  const int64_t outputs = result_elements(call.result);
  tally.set_matmul_shape(m * n > 0 ? outputs / (m * n) : 1, m, n, k);
  tally.set_flops(flops::matmul(static_cast<double>(outputs), 1, static_cast<double>(k)));
}

// The axis that holds an operand's core dimension `from_end`, which is -1 or -2. `axis=` and `axes=` move it,
// and `a @= b` passes `axes=`.
std::optional<int64_t> core_axis(const OpCall& call, size_t operand, int64_t from_end) {
  if (PyObject* axis = call.argument("axis")) return integer_of(axis);
  PyObject* const axes = call.argument("axes");
  if (axes == nullptr) return from_end;
  if (!is_sequence(axes) || operand >= Items(axes).size()) return std::nullopt;
  const Items own = Items::of_tuple_or_one(Items(axes).begin()[operand]);
  return static_cast<int64_t>(own.size()) + from_end >= 0 ? integer_of(own.end()[from_end]) : std::nullopt;
}

void set_stacked_product(const OpCall& call, Tally& tally, bool left_is_matrix, bool right_is_matrix) {
  const Factors factors(call, tally);
  bool is_understood = factors.are_known();
  const auto length = [&](const Dims& dims, size_t operand, int64_t from_end) {
    const std::optional<int64_t> axis = core_axis(call, operand, from_end);
    is_understood = is_understood && axis.has_value();
    return dims[axis.value_or(0)];
  };
  const int64_t m = left_is_matrix && factors.left.rank() > 1 ? length(factors.left, 0, -2) : 1;
  const int64_t n = right_is_matrix && factors.right.rank() > 1 ? length(factors.right, 1, -1) : 1;
  const int64_t k = length(factors.left, 0, -1);
  if (is_understood) set_product(call, tally, m, n, k);
}

// Turns einsum's other form, `op, [0, 1], op, [1, 2]`, into letters. False if it is not that.
bool append_sublist(PyObject* sublist, char*& at, const char* end) {
  if (!is_sequence(sublist)) return false;
  for (PyObject* item : Items(sublist)) {
    const int64_t label = integer_of(item).value_or(-1);
    if (at + 2 >= end || (item != Py_Ellipsis && (label < 0 || label >= 52))) return false;
    *at++ = item == Py_Ellipsis ? '.' : static_cast<char>(label < 26 ? 'A' + label : 'a' + label - 26);
  }
  return at + 1 < end;
}

struct EinsumCall {
  std::array<Operand, 64> operands;
  size_t count = 0;
  std::array<char, 512> letters;
  std::string_view subscripts;

  // Reads the operands. False unless they are all arrays.
  bool read(const python::Invocation& invocation, Tally& tally) {
    PyObject* const text = invocation.positional(0);
    const bool has_text = PyUnicode_Check(text) || PyBytes_Check(text);
    const size_t arguments = invocation.positional_count() - (has_text ? 0 : 1);
    if (!has_text) tally.depend_on_values();
    char* end = letters.data();
    bool is_understood = true;
    for (size_t at = has_text ? 1 : 0; at < arguments; at += has_text ? 1 : 2) {
      tally.read(invocation.positional(at));
      const auto array = as_array(invocation.positional(at));
      is_understood =
          is_understood && count < operands.size() && (array || number_bytes(invocation.positional(at)) > 0);
      if (!is_understood) continue;
      if (!has_text && count > 0) *end++ = ',';
      operands[count++] = array.value_or(Array{});
      is_understood =
          has_text || append_sublist(invocation.positional(at + 1), end, letters.data() + letters.size());
    }
    subscripts = {letters.data(), static_cast<size_t>(end - letters.data())};
    if (PyBytes_Check(text)) {
      subscripts = {PyBytes_AS_STRING(text), static_cast<size_t>(PyBytes_GET_SIZE(text))};
    } else if (has_text) {
      subscripts = ascii_of(text);
    }
    return is_understood;
  }
};

}  // namespace

void matmul(const OpCall& call, Tally& tally) { set_stacked_product(call, tally, true, true); }
void matvec(const OpCall& call, Tally& tally) { set_stacked_product(call, tally, true, false); }
void vecmat(const OpCall& call, Tally& tally) { set_stacked_product(call, tally, false, true); }
void vecdot(const OpCall& call, Tally& tally) { set_stacked_product(call, tally, false, false); }

void contraction(const OpCall& call, Tally& tally) {
  const Factors factors(call, tally);
  if (!factors.are_known()) return;
  const auto left = static_cast<double>(factors.left.elements());
  const auto right = static_cast<double>(factors.right.elements());
  const auto outputs = static_cast<double>(result_elements(call.result));
  if (left * right * outputs == 0) {
    tally.set_flops(0);
  } else if (factors.left.rank() == 0 || factors.right.rank() == 0) {
    tally.set_flops(outputs);
  } else {
    // The operands have m·k and k·n elements and the result m·n, whichever axes were summed.
    const int64_t k = std::max<int64_t>(1, std::llround(std::sqrt(left * right / outputs)));
    set_product(call, tally, factors.left.elements() / k, factors.right.elements() / k, k);
  }
}

void einsum(const OpCall& call, Tally& tally) {
  EinsumCall parsed;
  const bool is_understood = call.invocation.positional_count() > 0 && parsed.read(call.invocation, tally);
  const auto result = as_array(call.result);
  if (result && call.argument("out") == nullptr && tally.has_read_from(*result)) {
    tally.forget_reads();
    tally.set_flops(0);
    return;
  }
  tally.write_outputs(call);
  if (!is_understood) return;
  const auto work =
      flops::einsum(parsed.subscripts, parsed.operands.data(), parsed.count, result_elements(call.result));
  if (!work) return;
  tally.set_flops(work->flops);
  if (work->reads_a_diagonal) tally.set_reads_unknown();
}

void convolution(const OpCall& call, Tally& tally) {
  const Factors factors(call, tally);
  if (!factors.are_known()) return;
  const int64_t n = factors.left.elements();
  const int64_t m = factors.right.elements();
  // The modes drop outputs from both ends of the full result, whose ends have 1, 2, 3, … terms.
  const int64_t dropped = n + m - 1 - result_elements(call.result);
  const auto terms_in = [](int64_t outputs) { return outputs * (outputs + 1) / 2; };
  tally.set_flops(2 *
                  static_cast<double>((n * m) - terms_in(dropped / 2) - terms_in(dropped - (dropped / 2))));
}

}  // namespace opprof::arrays::models
