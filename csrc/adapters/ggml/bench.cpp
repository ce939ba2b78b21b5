#include "adapters/ggml/bench.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "adapters/ggml/command_line.h"
#include "adapters/ggml/model_parts.h"
#include "adapters/ggml/notes.h"

namespace opprof::ggml {
namespace {

constexpr const char* kWarmUp = "warm-up";
constexpr const char* kDepth = "depth";

}  // namespace

Bench* Bench::of_program() {
  // Copies that are kept for a comparison get names such as llama-bench-master.
  static Bench* const bench =
      std::strstr(program_invocation_short_name, "llama-bench") == nullptr ? nullptr : new Bench;
  return bench;
}

Bench::Bench() : sweep_(BenchSweep::of(command_line())) {}

void Bench::follow(BenchEvent event, int threads) {
  switch (event) {
    case BenchEvent::kMemoryCleared:
      was_cleared_ = true;
      is_warming_up_ = false;
      tokens_done_ = 0;
      break;
    // A build that clears its memory another way would seem to warm up for ever.
    case BenchEvent::kPoolAttached:
      is_warming_up_ = was_cleared_;
      begin_test();
      break;
    case BenchEvent::kStateRestored: tokens_done_ = test_.depth; break;
    case BenchEvent::kThreadsSet:
      if (!test_.threads.empty() && test_.threads != std::to_string(threads)) lose_track();
      lap_began_ns_ = opprof_now_ns();
      break;
  }
}

void Bench::begin_test() {
  ++tests_begun_;
  if (sweep_ && was_cleared_) {
    test_ = sweep_->test(tests_begun_ - 1);
    test_name_ = test_.name();
  } else {
    lose_track();
  }
}

void Bench::lose_track() {
  sweep_.reset();
  test_ = {};
  test_name_ = "test " + std::to_string(tests_begun_);
  note(
      "This llama-bench's tests could not be worked out from its options, so they are numbered as the rows "
      "of its table. A prompt includes the tokens of its depth.");
}

const char* Bench::take_tokens(int64_t tokens, const char* guess) {
  if (tokens == 0) return guess;
  if (is_warming_up_) return kWarmUp;
  tokens_done_ += tokens;
  if (sweep_ && tokens_done_ > test_.depth + test_.prompt + test_.generated) lose_track();
  if (!sweep_) return guess;
  if (tokens_done_ <= test_.depth) return kDepth;
  return tokens_done_ <= test_.depth + test_.prompt ? kPrompt : kGeneration;
}

int64_t Bench::lap_ns(int64_t now_ns) { return now_ns - std::exchange(lap_began_ns_, now_ns); }

bool is_untimed(const char* phase) {
  return phase != nullptr && (std::string_view(phase) == kWarmUp || std::string_view(phase) == kDepth);
}

}  // namespace opprof::ggml
