// A kernel, copy or memset that has run, as decoded from one of CUPTI's records.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opprof::activity {

using Correlation = uint32_t;  // CUPTI's number for an API call. A graph's kernels share their launch's.

struct Work {
  enum class Kind : uint8_t { kKernel, kCopy, kMemset };

  Kind kind = Kind::kKernel;
  uint8_t direction = 0;  // these three are a copy's, in CUPTI's numbers
  uint8_t source_memory = 0;
  uint8_t target_memory = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  Correlation correlation = 0;
  const char* symbol = nullptr;  // a kernel's, valid until its buffer is reused
  int64_t bytes = 0;
  int64_t start_ns = 0;  // from the session's start
  int64_t end_ns = 0;
  bool is_timed = false;

  int64_t duration_ns() const { return end_ns - start_ns; }
  bool is_to_host() const;
  bool is_transfer() const;  // between the host and a device
  bool is_pageable() const;

  // Of a copy or memset, in the words of PyTorch's traces: "Memcpy HtoD (Pageable -> Device)".
  std::string copy_name() const;
};

// Turns CUPTI's timestamps into the session's time.
struct Timescale {
  uint64_t origin = 0;
  int64_t origin_ns = 0;
  double ns_per_tick = 1;

  int64_t ns_of(uint64_t timestamp) const {
    const auto ticks = static_cast<int64_t>(timestamp - origin);
    return origin_ns +
           (ns_per_tick == 1 ? ticks : static_cast<int64_t>(static_cast<double>(ticks) * ns_per_tick));
  }
};

// Empty for a kind of record that was not asked for.
std::optional<Work> decode(const void* record, const Timescale& timescale);

}  // namespace opprof::activity
