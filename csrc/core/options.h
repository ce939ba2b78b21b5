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

// In the order of `GpuTimer`.
inline constexpr std::array<const char*, 3> kGpuTimerNames{"auto", "activity", "events"};

// One member of `Options`, for the code that parses, sets and saves them by name.
struct Option {
  enum class Kind : uint8_t { kSwitch, kNumber, kNumberOrAuto, kGpuTimer };

  template <auto kMember>
  static constexpr Option of(const char* name, Kind kind = Kind::kSwitch, int most = 0) {
    return {name, kind, most,
            [](const Options& options) { return static_cast<int>((options.*kMember).get()); },
            [](Options& options, int value) {
              auto& member = options.*kMember;
              member.set(static_cast<decltype(member.get())>(value));
            }};
  }

  const char* name;
  Kind kind;
  int most;  // of a number
  int (*get)(const Options& options);
  void (*set)(Options& options, int value);
};

inline constexpr std::array kOptions{
    Option::of<&Options::warmup>("warmup", Option::Kind::kNumber, 1'000'000),
    Option::of<&Options::rerun>("rerun", Option::Kind::kNumberOrAuto, 1'000'000),
    Option::of<&Options::stack_depth>("stack_depth", Option::Kind::kNumber, 256),
    Option::of<&Options::sample_rate>("sample_rate", Option::Kind::kNumber, 10'000),
    Option::of<&Options::record_shape>("record_shape"),
    Option::of<&Options::record_peek>("record_peek"),
    Option::of<&Options::hide_relay>("hide_relay"),
    Option::of<&Options::sync>("sync"),
    Option::of<&Options::flush_cache>("flush_cache"),
    Option::of<&Options::record_cache>("record_cache"),
    Option::of<&Options::record_memory>("record_memory"),
    Option::of<&Options::record_timeline>("record_timeline"),
    Option::of<&Options::try_fixes>("try_fixes"),
    Option::of<&Options::gpu_timer>("gpu_timer", Option::Kind::kGpuTimer),
};

// Null if there is no such option.
inline const Option* option_named(std::string_view name) {
  for (const Option& option : kOptions) {
    if (name == option.name) return &option;
  }
  return nullptr;
}

// False if there is no such option.
inline bool set_option(Options& options, std::string_view name, int value) {
  const Option* const option = option_named(name);
  if (option != nullptr) option->set(options, value);
  return option != nullptr;
}

}  // namespace opprof
