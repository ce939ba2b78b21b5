// Tells findings what a large call was given. The description is the name of a counter of the call's record:
//
//   operands f8[500000,2] axis=1 -> f8[500000]
//
// docs/internals/methods.md has the grammar. Like opprof_evidence.h, this needs nothing else of opprof's.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>

namespace opprof::evidence {

// Counters of what no description shows.
// An argument has ops of its own, as a masked array, a Series or a subclass of Tensor does.
constexpr const char* kForeignOperands = "operands foreign";
constexpr const char* kOperandsWithGradients = "operands with gradients";
constexpr const char* kOperandsUnderAutocast = "operands under autocast";
// The call has no description. Its operands differ from some that have one only in their lengths, or in more.
constexpr const char* kOtherLengthsLeftOut = "operands left out, of other lengths";
constexpr const char* kOtherFormsLeftOut = "operands left out, of other forms";

struct ItemType {
  char kind;  // as in NumPy: b, i, u, f, c, O and so on
  int64_t bytes;
  char foreign_order = 0;  // '>' or '<' if it is not the machine's
};

// Takes the same calls as OperandText, and is far quicker.
class OperandDigest {
 public:
  void word(std::string_view text) {
    uint64_t letters = 0;
    for (const char letter : text) letters = (letters * 31) + static_cast<unsigned char>(letter);
    add(letters);
  }
  void key(std::string_view name) { word(name); }
  void number(double value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    add(bits ^ (bits >> 32U));
  }
  void sizes(const int64_t* values, int count) {
    for (int at = 0; at < count; ++at) {
      add_to(sizes_, static_cast<uint64_t>(values[at]));
      add(values[at] == 1 ? 1 : 0);
    }
  }
  void array(ItemType type, const int64_t* dims, const int64_t* strides, int rank) {
    add((static_cast<uint64_t>(type.bytes) << 24U) + (static_cast<uint64_t>(rank) << 16U) +
        (static_cast<uint64_t>(type.foreign_order) << 8U) + static_cast<uint64_t>(type.kind));
    sizes(dims, rank);
    for (int at = 0; strides != nullptr && at < rank; ++at)
      add_to(sizes_, static_cast<uint64_t>(strides[at]));
  }

  uint64_t value() const { return (form_ + (sizes_ * 0xD6E8FEB86659FD93)) | 1U; }
  // Of all but the strides, and the lengths other than 1.
  uint64_t form() const { return form_; }

 private:
  static void add_to(uint64_t& hash, uint64_t value) { hash = (hash + value + 1) * 0x9E3779B97F4A7C15; }
  void add(uint64_t value) { add_to(form_, value); }

  uint64_t form_ = 0;
  uint64_t sizes_ = 0;
};

class OperandText {
 public:
  void word(std::string_view text) {
    if (text_.back() != '=') text_ += ' ';
    text_ += text;
  }
  void key(std::string_view name) {
    word(name);
    text_ += '=';
  }
  void number(double value) {
    std::array<char, 32> digits{};
    static_cast<void>(std::snprintf(digits.data(), digits.size(), "%.17g", value));
    // The program may have set a locale with a decimal comma.
    if (char* const comma = std::strchr(digits.data(), ',')) *comma = '.';
    word(digits.data());
  }
  void sizes(const int64_t* values, int count) {
    text_ += '[';
    for (int at = 0; at < count; ++at) text_ += (at == 0 ? "" : ",") + std::to_string(values[at]);
    text_ += ']';
  }
  // `strides` is null for an array in row-major order.
  void array(ItemType type, const int64_t* dims, const int64_t* strides, int rank) {
    word(std::string(type.foreign_order != 0 ? 1 : 0, type.foreign_order) + type.kind +
         std::to_string(type.bytes));
    sizes(dims, rank);
    if (strides != nullptr) sizes(strides, rank);
  }

  const std::string& value() const { return text_; }

 private:
  std::string text_ = "operands";
};

// Gives the counter for a call's operands. Have one for each thread.
class OperandCounters {
 public:
  // `site` tells apart the line, the op and the size class. `describe(writer)` writes the operands, and
  // `define(name)` makes a counter. Once the site, or the process, has had enough descriptions, the counter
  // only says that one was left out.
  template <class Describe, class Define>
  uint32_t counter_of(uint64_t site, const Describe& describe, const Define& define) {
    OperandDigest digest;
    describe(digest);
    if (sites_.size() >= kMostSites) sites_.clear();
    bool is_known_form = false;
    for (Known& known : sites_[site]) {
      if (known.digest == 0)
        known = {digest.value(), digest.form(), define_once(digest.value(), describe, define)};
      if (known.counter == 0) break;
      if (known.digest == digest.value()) return known.counter;
      is_known_form |= known.form == digest.form();
    }
    uint32_t& left_out = is_known_form ? other_lengths_ : other_forms_;
    if (left_out == 0) left_out = define(is_known_form ? kOtherLengthsLeftOut : kOtherFormsLeftOut);
    return left_out;
  }

 private:
  static constexpr size_t kMostSites = 1 << 14;
  static constexpr size_t kMostPerSite = 4;
  // Names are kept for good, and share a table of 65,535 with every other counter's.
  static constexpr uint32_t kMostNames = 1 << 15;

  struct Known {
    uint64_t digest;
    uint64_t form;
    uint32_t counter;
  };

  template <class Describe, class Define>
  [[gnu::noinline]] uint32_t define_once(uint64_t digest, const Describe& describe, const Define& define) {
    if (const auto found = counters_.find(digest); found != counters_.end()) return found->second;
    if (last_counter.load() >= kMostNames) return 0;
    OperandText text;
    describe(text);
    const uint32_t counter = define(text.value());
    if (counter > last_counter.load()) last_counter.store(counter);
    return counters_[digest] = counter;
  }

  static inline std::atomic<uint32_t> last_counter{0};
  std::unordered_map<uint64_t, std::array<Known, kMostPerSite>> sites_;
  std::unordered_map<uint64_t, uint32_t> counters_;
  uint32_t other_lengths_ = 0;
  uint32_t other_forms_ = 0;
};

// `line` is any number that tells a source line from others.
inline uint64_t site_of(uint64_t line, uint32_t op, int64_t bytes) {
  const auto size_class = static_cast<uint64_t>(__builtin_clzll(static_cast<uint64_t>(bytes) | 1U));
  return (line * 0xD6E8FEB86659FD93) + (uint64_t{op} << 8U) + size_class;
}

}  // namespace opprof::evidence
