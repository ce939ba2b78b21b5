#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/single_writer.h"

namespace opprof {

enum class GpuTimer : uint8_t { kAuto, kActivity, kEvents };

// The flags that the core obeys. They may change while it records.
struct Options {
  static constexpr int kAutoRerun = -1;

  SingleWriter<int> warmup;
  SingleWriter<int> rerun;
  SingleWriter<int> stack_depth{1};
  SingleWriter<int> sample_rate;  // only Python frames are sampled, so Python sets the default
  SingleWriter<bool> record_shape;
  SingleWriter<bool> record_peek;
  SingleWriter<bool> hide_relay;
  SingleWriter<bool> sync;
  SingleWriter<bool> flush_cache;
  SingleWriter<bool> record_cache;
  SingleWriter<bool> record_memory;
  SingleWriter<bool> record_timeline;
  SingleWriter<bool> try_fixes;
  SingleWriter<GpuTimer> gpu_timer;

  bool wants_extra_runs() const { return warmup.get() != 0 || rerun.get() != 0; }
};

struct NumberOption {
  const char* name;
  SingleWriter<int> Options::* member;
  int most;
};

struct SwitchOption {
  const char* name;
  SingleWriter<bool> Options::* member;
};

inline constexpr std::array<NumberOption, 4> kNumberOptions{{
    {"warmup", &Options::warmup, 1'000'000},
    {"rerun", &Options::rerun, 1'000'000},
    {"stack_depth", &Options::stack_depth, 256},
    {"sample_rate", &Options::sample_rate, 10'000},
}};
inline constexpr std::array<SwitchOption, 9> kSwitchOptions{{
    {"record_shape", &Options::record_shape},
    {"record_peek", &Options::record_peek},
    {"hide_relay", &Options::hide_relay},
    {"sync", &Options::sync},
    {"flush_cache", &Options::flush_cache},
    {"record_cache", &Options::record_cache},
    {"record_memory", &Options::record_memory},
    {"record_timeline", &Options::record_timeline},
    {"try_fixes", &Options::try_fixes},
}};
// In the order of `GpuTimer`.
inline constexpr std::array<const char*, 3> kGpuTimerNames{"auto", "activity", "events"};

// False if there is no such option.
inline bool set_option(Options& options, std::string_view name, int value) {
  for (const NumberOption& option : kNumberOptions) {
    if (name != option.name) continue;
    (options.*option.member).set(value);
    return true;
  }
  for (const SwitchOption& option : kSwitchOptions) {
    if (name != option.name) continue;
    (options.*option.member).set(value != 0);
    return true;
  }
  if (name != "gpu_timer") return false;
  options.gpu_timer.set(static_cast<GpuTimer>(value));
  return true;
}

}  // namespace opprof
