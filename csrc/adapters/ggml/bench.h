// Follows llama-bench through its tests, so that each is recorded apart and timed as it times it.
//
// For each test it makes a context, clears its memory, attaches a thread pool and warms up. For each
// repetition it then clears the memory, fills or restores it to the test's depth, and starts its clock. Each
// pass over a prompt or over generated tokens begins by setting the number of threads.
#pragma once

#include "adapters/ggml/bench_sweep.h"
#include "adapters/ggml/entry_points.h"

namespace opprof::ggml {

class Bench {
 public:
  // Null in any other program. llama-bench calls llama.cpp from one thread.
  static Bench* of_program();

  void follow(BenchEvent event, int threads);

  // Whether a test is under way. The members below need one.
  bool has_test() const { return tests_begun_ > 0; }
  const std::string& test_name() const { return test_name_; }
  const std::string& options() const { return test_.options; }
  size_t test_number() const { return tests_begun_; }

  // The phase of the next graph. `guess` is what its tokens suggest.
  const char* take_tokens(int64_t tokens, const char* guess);

  // The time since the pass began or since the last lap, which llama-bench's own clock counts too.
  int64_t lap_ns(int64_t now_ns);

 private:
  Bench();
  void begin_test();
  void lose_track();

  std::optional<BenchSweep> sweep_;
  BenchTest test_;
  std::string test_name_;
  size_t tests_begun_ = 0;
  bool was_cleared_ = false;
  bool is_warming_up_ = false;
  int64_t tokens_done_ = 0;  // in this repetition
  int64_t lap_began_ns_ = 0;
};

// Whether it is a phase that llama-bench runs but does not time.
bool is_untimed(const char* phase);

}  // namespace opprof::ggml
