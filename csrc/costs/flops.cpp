#include "costs/flops.h"

#include <array>
#include <bitset>

namespace opprof::flops {
namespace {

// One slot for each ASCII letter, then one for each axis that an ellipsis can stand for.
constexpr size_t kLetters = 128;
using IndexLengths = std::array<int64_t, kLetters + kMaxRank>;

bool is_letter(char symbol) { return (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z'); }

bool add_term(std::string_view term, const Operand& operand, IndexLengths& lengths, bool& repeats) {
  int broadcast_axes = operand.rank - static_cast<int>(std::count_if(term.begin(), term.end(), is_letter));
  if (broadcast_axes < 0 || operand.rank > kMaxRank) return false;
  std::bitset<kLetters> seen;
  int axis = 0;
  const auto meet = [&](size_t index) {
    if (operand.dims[axis] != 1) lengths[index] = operand.dims[axis];
    ++axis;
  };
  for (const char symbol : term) {
    if (is_letter(symbol)) {
      const auto index = static_cast<unsigned char>(symbol);
      repeats = repeats || seen[index];
      seen.set(index);
      meet(index);
    } else if (symbol == '.') {
      while (broadcast_axes > 0) meet(kLetters + static_cast<size_t>(--broadcast_axes));
    }
  }
  return axis == operand.rank;
}

}  // namespace

std::optional<Einsum> einsum(std::string_view subscripts, const Operand* operands, size_t count,
                             int64_t output_elements) {
  if (count == 0) return std::nullopt;
  std::string_view inputs = subscripts.substr(0, subscripts.find('-'));
  IndexLengths lengths;
  lengths.fill(1);
  bool repeats = false;
  for (size_t at = 0; at < count; ++at) {
    const size_t comma = inputs.find(',');
    if ((comma == std::string_view::npos) != (at + 1 == count)) return std::nullopt;
    if (!add_term(inputs.substr(0, comma), operands[at], lengths, repeats)) return std::nullopt;
    inputs.remove_prefix(std::min(comma + 1, inputs.size()));
  }
  double points = 1;
  for (const int64_t length : lengths) points *= static_cast<double>(length);
  const double additions = points > static_cast<double>(output_elements) ? 1 : 0;
  return Einsum{points * (static_cast<double>(count) - 1 + additions), repeats};
}

}  // namespace opprof::flops
