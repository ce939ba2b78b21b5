#pragma once

#include <cstdint>

namespace opprof {

// What one call must do, by a model. Negative means unknown.
struct Cost {
  static constexpr int kUnknown = -1;

  int64_t bytes_in = kUnknown;
  int64_t bytes_out = kUnknown;
  double flops = kUnknown;

  bool has_bytes_in() const { return bytes_in >= 0; }
  bool has_bytes_out() const { return bytes_out >= 0; }
  bool has_flops() const { return flops >= 0; }
  int64_t known_bytes_in() const { return has_bytes_in() ? bytes_in : 0; }
  int64_t known_bytes_out() const { return has_bytes_out() ? bytes_out : 0; }
};

}  // namespace opprof
