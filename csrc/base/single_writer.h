#pragma once

#include <atomic>

namespace opprof {

// A value that one thread writes and any may read. On x86-64 both are plain moves.
template <class T>
class SingleWriter {
 public:
  // NOLINTNEXTLINE(misc-explicit-constructor): it stands in for a plain T.
  constexpr SingleWriter(T value = T{}) noexcept : value_(value) {}
  SingleWriter(const SingleWriter& other) noexcept : value_(other.get()) {}
  SingleWriter& operator=(const SingleWriter& other) noexcept {
    if (this != &other) set(other.get());
    return *this;
  }

  [[gnu::always_inline]] T get() const noexcept { return value_.load(std::memory_order_acquire); }
  [[gnu::always_inline]] void set(T value) noexcept { value_.store(value, std::memory_order_release); }
  [[gnu::always_inline]] void add(T amount) noexcept { set(get() + amount); }
  [[gnu::always_inline]] void lower_to(T value) noexcept {
    if (value < get()) set(value);
  }
  [[gnu::always_inline]] void raise_to(T value) noexcept {
    if (value > get()) set(value);
  }

 private:
  std::atomic<T> value_;
};

}  // namespace opprof
