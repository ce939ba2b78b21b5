// The tests that llama-bench will run, worked out from its command line as it does itself.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opprof::ggml {

// One row of llama-bench's table.
struct BenchTest {
  int64_t depth = 0;  // tokens put in the cache before the clock starts
  int64_t prompt = 0;
  int64_t generated = 0;
  std::string threads;  // empty if it was left to the default
  std::string options;  // the others that were given, as "flash_attn=1, n_ubatch=64"

  // As "tg128 @ d512".
  std::string name() const;
};

class BenchSweep {
 public:
  // Empty if an option that we do not know has several values.
  static std::optional<BenchSweep> of(const std::vector<std::string>& command);

  // From 0. The tests start over for each model.
  BenchTest test(size_t number) const;

 private:
  std::vector<std::vector<std::string>> values_;  // of each option
  std::vector<std::pair<int64_t, int64_t>> lengths_;
};

}  // namespace opprof::ggml
