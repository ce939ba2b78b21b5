#include "activity/gpu_time.h"

namespace opprof::activity {
namespace {

// A shorter gap between two queued kernels is the GPU's own delay in starting the second.
constexpr int64_t kBackToBackNs = 30'000;
constexpr size_t kStreamsKept = 256;
constexpr size_t kGapsKept = 10;
constexpr size_t kSitesWritten = 10;

bool was_launched_late(const Interval& interval, int64_t gap_ns) {
  return interval.launched_ns > interval.start_ns - gap_ns;
}

}  // namespace

void GpuTime::Exposure::add(const Interval& interval, bool is_chosen, int64_t added_ns) {
  if (is_chosen) {
    if (chosen.calls == 0 || interval.end_ns > chosen.end_ns)
      longest_running = {interval.site, interval.name};
    chosen.add(interval);
    if (added_ns > 0) exposed_ns[longest_running] += added_ns;
    return;
  }
  const int64_t before_ns = others.time_ns;
  others.add(interval);
  if (const int64_t hidden_ns = others.time_ns - before_ns - added_ns; hidden_ns > 0)
    exposed_ns[longest_running] -= hidden_ns;
}

void GpuTime::Exposure::write_worst(JsonWriter& json, const char* key, const KernelRows& rows,
                                    const WriteSite& write_site) const {
  const auto worst =
      std::max_element(exposed_ns.begin(), exposed_ns.end(),
                       [](const auto& left, const auto& right) { return left.second < right.second; });
  if (worst == exposed_ns.end() || worst->second <= 0) return;
  json.key(key).object([&] {
    json.key("time_ns").value(worst->second);
    write_site(worst->first.first, &rows.name(worst->first.second));
  });
}

void GpuTime::add(const Interval& interval) {
  if (waiting_.size() + 1 >= kWindow) {
    fold(waiting_.top());
    waiting_.pop();
  }
  waiting_.push(interval);
}

void GpuTime::finish() {
  for (; !waiting_.empty(); waiting_.pop()) fold(waiting_.top());
}

void GpuTime::fold(const Interval& interval) {
  if (busy_.calls == 0) first_start_ns_ = last_start_ns_ = interval.start_ns;
  late_ += interval.start_ns < last_start_ns_ ? 1 : 0;
  last_start_ns_ = std::max(last_start_ns_, interval.start_ns);
  const int64_t busy_before_ns = busy_.time_ns;
  if (const int64_t gap_ns = busy_.add(interval); gap_ns > 0) add_gap(gap_ns, interval);
  follows_readback_ = interval.is_to_host;
  communication_.add(interval, interval.is_communication, busy_.time_ns - busy_before_ns);
  transfers_.add(interval, interval.is_transfer, busy_.time_ns - busy_before_ns);
  if (interval.is_transfer && interval.is_pageable) pageable_.add(interval);

  if (streams_.size() >= kStreamsKept && streams_.count(interval.stream) == 0) return;
  StreamTime& stream = streams_[interval.stream];
  const int64_t gap_ns = stream.busy.add(interval);
  if (was_launched_late(interval, gap_ns)) {
    stream.host_wait_ns += gap_ns;
  } else {
    (gap_ns < kBackToBackNs ? stream.kernel_wait_ns : stream.other_wait_ns) += gap_ns;
  }
}

void GpuTime::add_gap(int64_t gap_ns, const Interval& next) {
  const bool waited_for_host = was_launched_late(next, gap_ns);
  idle_ns_ += gap_ns;
  if (gap_ns >= kBackToBackNs) long_gaps_ns_ += gap_ns;
  if (waited_for_host) {
    host_wait_ns_ += gap_ns;
    ++host_waits_;
    host_wait_ns_by_site_[next.site] += gap_ns;
    if (follows_readback_) after_readback_ns_ += gap_ns;
  }
  const auto shorter = std::find_if(longest_gaps_.begin(), longest_gaps_.end(),
                                    [&](const Gap& gap) { return gap.duration_ns < gap_ns; });
  longest_gaps_.insert(shorter, {gap_ns, next, waited_for_host});
  if (longest_gaps_.size() > kGapsKept) longest_gaps_.pop_back();
}

void GpuTime::write_streams(JsonWriter& json) const {
  std::vector<std::pair<uint32_t, StreamTime>> streams(streams_.begin(), streams_.end());
  std::stable_sort(streams.begin(), streams.end(), [](const auto& left, const auto& right) {
    return left.second.busy.time_ns > right.second.busy.time_ns;
  });
  for (const auto& numbered : streams) {
    const StreamTime& stream = numbered.second;
    json.object([&] {
      json.key("stream").value(std::to_string(numbered.first));
      json.key("calls").value(stream.busy.calls);
      json.key("busy_ns").value(stream.busy.time_ns);
      json.key("idle_ns").value(stream.host_wait_ns + stream.kernel_wait_ns + stream.other_wait_ns);
      json.key("host_wait_ns").value(stream.host_wait_ns);
      json.key("kernel_wait_ns").value(stream.kernel_wait_ns);
      json.key("other_wait_ns").value(stream.other_wait_ns);
    });
  }
}

void GpuTime::write(JsonWriter& json, const KernelRows& rows, const WriteSite& write_site) const {
  const auto exposed_ns = [&](const Cover& others) {
    return std::max<int64_t>(0, busy_.time_ns - others.time_ns);
  };
  const auto write_host = [&](SiteId site, int64_t time_ns) {
    json.object([&] {
      json.key("time_ns").value(time_ns);
      write_site(site, nullptr);
    });
  };
  json.key("span_ns").value(busy_.time_ns + idle_ns_);
  json.key("busy_ns").value(busy_.time_ns);
  json.key("idle_ns").value(idle_ns_);
  json.key("communication_ns").value(communication_.chosen.time_ns);
  json.key("exposed_communication_ns").value(exposed_ns(communication_.others));
  communication_.write_worst(json, "worst_communication", rows, write_site);
  json.key("calls").value(busy_.calls);
  json.key("long_gaps_ns").value(long_gaps_ns_);
  json.key("host_wait_ns").value(host_wait_ns_);
  json.key("host_waits").value(host_waits_);
  json.key("after_readback_ns").value(after_readback_ns_);
  json.key("streams").array([&] { write_streams(json); });
  if (transfers_.chosen.calls > 0) {
    json.key("transfers").object([&] {
      json.key("calls").value(transfers_.chosen.calls);
      json.key("time_ns").value(transfers_.chosen.time_ns);
      json.key("exposed_ns").value(exposed_ns(transfers_.others));
      transfers_.write_worst(json, "worst", rows, write_site);
      json.key("pageable_ns").value(pageable_.time_ns);
    });
  }
  json.key("gaps").array([&] {
    for (const Gap& gap : longest_gaps_) {
      json.object([&] {
        json.key("start_ns").value(gap.next.start_ns - gap.duration_ns - first_start_ns_);
        json.key("duration_ns").value(gap.duration_ns);
        json.key("next_name").value(rows.name(gap.next.name));
        if (!gap.waited_for_host) return;
        json.key("host");
        write_host(gap.next.site, gap.duration_ns);
      });
    }
  });
  std::vector<std::pair<SiteId, int64_t>> waits(host_wait_ns_by_site_.begin(), host_wait_ns_by_site_.end());
  std::stable_sort(waits.begin(), waits.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  waits.resize(std::min(waits.size(), kSitesWritten));
  json.key("host_activity").array([&] {
    for (const auto& [site, time_ns] : waits) write_host(site, time_ns);
  });
}

}  // namespace opprof::activity
