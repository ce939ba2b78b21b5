#include "sampler/thread_time.h"

#include <algorithm>
#include <utility>

namespace opprof::sampler {

void ThreadTime::skip_to(const ThreadClocks& now) {
  settled_ = now;
  previous_ = busy_ = std::nullopt;
  overhead_.clear();
  queued_ns_.reset();
}

void ThreadTime::add(const Sample& sample, const ThreadClocks& now, int64_t queued_ns) {
  // The system reports a spell without a CPU only once it is over, so later samples make up for it. Not much
  // later, or it would land on another line. Ops are taken to have had their share of it.
  constexpr int64_t kMostUnassignedNs = 100'000'000;
  const int64_t wall_ns = now.wall_ns - settled_.wall_ns;
  const int64_t outside_ns = now.outside_ns() - settled_.outside_ns();
  if (queued_ns_ && outside_ns > 0 && wall_ns > 0) {
    const double outside_share = static_cast<double>(outside_ns) / static_cast<double>(wall_ns);
    const auto newly_queued_ns = static_cast<double>(std::max<int64_t>(0, queued_ns - *queued_ns_));
    unassigned_queued_ns_ += static_cast<int64_t>(newly_queued_ns * outside_share);
  }
  queued_ns_ = queued_ns;
  totals_[sample].count += 1;
  settle(sample, now);
  unassigned_queued_ns_ = std::min(unassigned_queued_ns_, kMostUnassignedNs);
}

void ThreadTime::add_busy(const Sample& sample, const ThreadClocks& now) {
  busy_ = sample;
  measured_when_busy_ns_ = now.measured_ns;
}

std::optional<Sample> ThreadTime::unfinished(const ThreadClocks& now) const {
  return now.measured_ns == measured_when_busy_ns_ ? busy_ : std::nullopt;
}

void ThreadTime::finish(const ThreadClocks& now, std::optional<Kind> busy_with) {
  if (busy_with) {
    const Sample seen = busy_.value_or(Sample{});
    add_busy({*busy_with, seen.stack, seen.scope}, now);
  }
  // With no sample outside ops at all, the little time there was lay between the ops.
  const Sample between_ops = busy_ ? Sample{Kind::kPython, busy_->stack, busy_->scope} : Sample{};
  settle(previous_.value_or(between_ops), now);
}

void ThreadTime::settle(const Sample& latest, const ThreadClocks& now) {
  int64_t left_ns = now.outside_ns() - settled_.outside_ns();
  if (left_ns < 0) take_back(-left_ns);
  left_ns = std::max<int64_t>(0, left_ns);
  if (const std::optional<Sample> dropped = unfinished(now)) {
    totals_[*dropped].ns += left_ns;
    recent_.push_back({*dropped, std::exchange(left_ns, 0)});
  }

  int64_t halves = 2;
  for (const auto& [sample, count] : overhead_) halves += 2 * count;
  const int64_t half_ns = left_ns / halves;
  credit(previous_.value_or(latest), half_ns);
  for (const auto& [sample, count] : overhead_) {
    totals_[sample].count += count;
    credit(sample, 2 * count * half_ns);
  }
  credit(latest, left_ns - ((halves - 1) * half_ns));

  constexpr size_t kMostRecent = 8;
  while (recent_.size() > kMostRecent) recent_.pop_front();
  settled_ = now;
  previous_ = latest;
  busy_.reset();
  overhead_.clear();
}

void ThreadTime::credit(const Sample& sample, int64_t ns) {
  const int64_t queued_ns = sample.kind != Kind::kWait ? std::min(ns, unassigned_queued_ns_) : 0;
  unassigned_queued_ns_ -= queued_ns;
  // An import keeps its wait for a CPU, so that a comparison of two runs can set all of it aside.
  const Kind queued_kind = sample.kind == Kind::kImport ? Kind::kImport : Kind::kDescheduled;
  for (const Credit& part :
       {Credit{{queued_kind, sample.stack, sample.scope}, queued_ns}, Credit{sample, ns - queued_ns}}) {
    if (part.ns == 0) continue;
    totals_[part.sample].ns += part.ns;
    const auto same = std::find_if(recent_.begin(), recent_.end(),
                                   [&](const Credit& earlier) { return earlier.sample == part.sample; });
    const int64_t earlier_ns = same != recent_.end() ? same->ns : 0;
    if (same != recent_.end()) recent_.erase(same);
    recent_.push_back({part.sample, earlier_ns + part.ns});
  }
}

// A call was sampled as outside ops and then recorded as one. It must not count twice.
void ThreadTime::take_back(int64_t ns) {
  for (auto credit = recent_.rbegin(); credit != recent_.rend() && ns > 0; ++credit) {
    const int64_t taken_ns = std::min(ns, credit->ns);
    totals_[credit->sample].ns -= taken_ns;
    credit->ns -= taken_ns;
    ns -= taken_ns;
  }
}

}  // namespace opprof::sampler
