// Measures what the processor can move and compute. One call takes one point of a sweep.
#pragma once

#include <vector>

#include "probes/kernels.h"
#include "probes/pages.h"
#include "probes/sample.h"

namespace opprof::probes {

// The least that a thread can work on: a block of each of three arrays.
constexpr size_t kLeastThreadBytes = 3 * kBlockDoubles * sizeof(double);

class CpuProbe {
 public:
  // One thread for each of `cpus`, which together never touch more than `most_bytes`. Throws std::bad_alloc.
  CpuProbe(std::vector<int> cpus, size_t most_bytes);

  const char* instructions() const { return kernels_.instructions; }

  // Takes the memory for sizes up to `bytes`. On a virtual machine this can be most of a sweep's time.
  void grow(size_t bytes);

  // `bytes` is the size of all the arrays of all the threads. The work is the bytes read and written.
  Measurement bandwidth(Pattern pattern, size_t bytes, const Effort& effort);

  // The work is operations, two for each multiply-add.
  Measurement arithmetic(bool is_float64, const Effort& effort);

 private:
  size_t share_of(size_t bytes) const;
  char* memory_of(size_t member) const;

  Kernels kernels_;
  std::vector<int> cpus_;
  size_t thread_bytes_;
  Pages pages_;
  size_t touched_bytes_ = 0;  // of each thread's part
};

// Each sample maps `bytes` anew, and times the first write to each page.
Measurement touch_fresh_pages(size_t bytes, bool prefers_huge_pages, int repetitions);

}  // namespace opprof::probes
