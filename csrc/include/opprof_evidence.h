// The counters that findings rest on, worked out in the same way for every library. docs/internals/methods.md
// lists them. This needs nothing else of opprof's, so that an adapter which is built apart can use it.
//
// An array is anything with the members of `Array`. `add(name, amount)` adds to a counter of the call's
// record, and each name is a string literal.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace opprof::evidence {

// A call that moves less is all overhead, and is not worth a look.
constexpr int64_t kLeastCallBytes = 4 << 10;

// Smaller results stay in the caches and in the allocator's free lists.
constexpr int64_t kLeastResultBytes = 128 << 10;

// Below this, a look at the values would be felt.
constexpr int64_t kLeastSampledBytes = 32 << 10;

struct Array {
  uintptr_t address;
  const int64_t* dims;
  const int64_t* strides;  // in bytes
  int64_t item_bytes;
  int rank;
};

// A source line, by any number that tells it from others, and how far its code has come; -1 if unknown.
struct Place {
  uint64_t line;
  int instruction;
};

// Leaves out the axes that are broadcast.
template <class View>
int64_t stored_elements(const View& array) {
  int64_t count = 1;
  for (int axis = 0; axis < array.rank; ++axis) count *= array.strides[axis] != 0 ? array.dims[axis] : 1;
  return count;
}

// The axis with the shortest step; -1 if none has a step.
template <class View>
int fastest_axis(const View& array) {
  int fastest = -1;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.dims[axis] < 2 || array.strides[axis] == 0) continue;
    if (fastest < 0 || std::abs(array.strides[axis]) <= std::abs(array.strides[fastest])) fastest = axis;
  }
  return fastest;
}

// For the arrays that an elementwise op reads and writes, or the one that a reduction reads.
// A broadcast, or a slice of whole runs, is not contiguous and yet uses every cache line in full.
template <class View, class Add>
void note_walk(const View* arrays, size_t count, const Add& add) {
  int64_t most_elements = 0;
  for (size_t at = 0; at < count; ++at) most_elements = std::max(most_elements, stored_elements(arrays[at]));
  int common_axis = 0;  // from the end, where broadcasting lines the axes up
  for (size_t at = 0; at < count; ++at) {
    const View& array = arrays[at];
    const int axis = fastest_axis(array);
    if (axis < 0 || stored_elements(array) < most_elements) continue;
    if (std::abs(array.strides[axis]) > array.item_bytes ||
        (common_axis != 0 && common_axis != axis - array.rank)) {
      add("strided_calls", 1);
      return;
    }
    common_axis = axis - array.rank;
  }
}

// For an array of floats in the host's memory. Goes by a sample, of which an eighth must be subnormal.
template <class View>
bool has_subnormals(const View& array) {
  constexpr int kSamples = 16;
  if (array.address == 0 || (array.item_bytes != 4 && array.item_bytes != 8)) return false;
  if (std::find(array.dims, array.dims + array.rank, 0) != array.dims + array.rank) return false;
  int found = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    uintptr_t address = array.address;
    for (int64_t axis = 0; axis < array.rank; ++axis) {
      // Each axis takes its steps in another order, so that the samples do not lie on the diagonal.
      const int64_t step = ((sample * ((6 * axis) + 1)) + axis) % kSamples;
      address += static_cast<uintptr_t>(array.dims[axis] * step / kSamples * array.strides[axis]);
    }
    const void* const item = reinterpret_cast<const void*>(address);  // NOLINT(*-no-int-to-ptr)
    // By its bits: a comparison of floats could set the program's exception flags.
    if (array.item_bytes == 4) {
      uint32_t bits = 0;
      std::memcpy(&bits, item, sizeof(bits));
      found += (bits << 1U) != 0 && (bits << 1U) >> 24U == 0 ? 1 : 0;
    } else {
      uint64_t bits = 0;
      std::memcpy(&bits, item, sizeof(bits));
      found += (bits << 1U) != 0 && (bits << 1U) >> 53U == 0 ? 1 : 0;
    }
  }
  return found >= kSamples / 8;
}

// For a power whose exponent is one number.
template <class Add>
void note_exponent(double exponent, const Add& add) {
  constexpr std::array<int, 9> kMultiplies{0, 0, 1, 2, 2, 3, 3, 4, 3};  // by repeated squaring
  for (size_t whole = 2; whole < kMultiplies.size(); ++whole) {
    if (exponent != static_cast<double>(whole)) continue;
    add("small_power_calls", 1);
    add("small_power_multiplies", kMultiplies[whole]);
  }
}

// Follows large results by their addresses alone, so it keeps none alive. Have one for each thread.
// For each call, note what it read before what it made.
class RecentResults {
 public:
  // True if it is a temporary: an earlier step of this line made it, and nothing has read it since.
  template <class Add>
  bool note_read(uintptr_t address, Place place, const Add& add) {
    for (Unread& result : unread_) {
      if (result.address != address || address == 0) continue;
      result.address = 0;
      const bool is_later = place.instruction < 0 || result.place.instruction < place.instruction;
      if (result.place.line != place.line || !is_later) return false;
      add("temporaries", 1);
      add("temporary_bytes", result.bytes);
      return true;
    }
    return false;
  }

  // A result that the op allocated.
  template <class Add>
  void note_new(uintptr_t address, int64_t bytes, Place place, const Add& add) {
    if (bytes < kLeastResultBytes) return;
    add("new_bytes", bytes);
    const uint64_t mark = (address * kSpread) ^ (place.line * kSpread * kSpread);
    uint64_t& earlier = marks_[(mark >> 32U) % marks_.size()];
    // Only an array that was freed gives its address to another.
    if (earlier == mark) add("reallocated_bytes", bytes);
    earlier = mark;
    note_written(address, bytes, place);
  }

  // A result that took the place of a temporary, as NumPy's may.
  void note_written(uintptr_t address, int64_t bytes, Place place) {
    for (Unread& result : unread_) {
      if (result.address == address) result.address = 0;
    }
    unread_[next_++ % unread_.size()] = {address, bytes, place};
  }

 private:
  static constexpr uint64_t kSpread = 0x9E3779B97F4A7C15;

  struct Unread {
    uintptr_t address;
    int64_t bytes;
    Place place;
  };

  std::array<Unread, 8> unread_{};
  size_t next_ = 0;
  std::array<uint64_t, 512> marks_{};
};

}  // namespace opprof::evidence
