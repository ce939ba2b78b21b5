#include "adapters/cpython/overlapping_ops.h"

namespace opprof::python {

TimeShare::TimeShare(ThreadState& thread, std::shared_ptr<TimeShare> outer) {
  thread_local const auto thread_clocks = std::make_shared<Clocks>();
  clocks_ = thread_clocks;
  overlaps_before_ = clocks_->overlaps;
  advance(thread);
  if (outer && outer->clocks_ == clocks_ && outer->is_open_) outer_ = std::move(outer);
  if (outer_ && outer_->inner_count_++ == 0) outer_->count_as_innermost(-1);
  count_as_innermost(1);
  if (clocks_->innermost_count > 1) clocks_->overlaps += 1;
}

void TimeShare::advance(ThreadState& thread) {
  const int64_t before_ns = std::exchange(clocks_->free_at_ns, free_ns(thread));
  if (clocks_->innermost_count == 0) return;
  clocks_->sums.self_ns += clocks_->free_at_ns - before_ns;
  clocks_->sums.share_ns += (clocks_->free_at_ns - before_ns) / clocks_->innermost_count;
}

// 1 begins a spell as an innermost execution, and -1 ends it.
void TimeShare::count_as_innermost(int64_t sign) {
  clocks_->innermost_count += sign;
  own_.self_ns -= sign * clocks_->sums.self_ns;
  own_.share_ns -= sign * clocks_->sums.share_ns;
}

std::optional<Call::Overlap> TimeShare::close(ThreadState* thread) {
  if (!std::exchange(is_open_, false)) return std::nullopt;
  if (thread != nullptr) advance(*thread);
  if (inner_count_ == 0) {
    count_as_innermost(-1);
  } else {
    // A task that began inside it goes on. Where each task starts the next, they must not form a chain.
    clocks_->overlaps += 1;
    while (outer_ && !outer_->is_open_ && outer_->inner_count_ == 1)
      outer_ = std::exchange(outer_->outer_, nullptr);
  }
  // An execution that has ended keeps its outer one busy until those inside it have ended too.
  std::shared_ptr<TimeShare> outer = inner_count_ == 0 ? std::move(outer_) : nullptr;
  while (outer && --outer->inner_count_ == 0) {
    if (outer->is_open_) {
      outer->count_as_innermost(1);
      break;
    }
    outer = std::exchange(outer->outer_, nullptr);
  }
  if (clocks_->overlaps == overlaps_before_) return std::nullopt;
  return Call::Overlap{std::max<int64_t>(0, own_.self_ns), std::max<int64_t>(0, own_.share_ns)};
}

}  // namespace opprof::python
