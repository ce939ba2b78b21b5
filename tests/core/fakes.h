// Stand-ins for time, a device and an adapter, so that every figure is exact.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "core/call/call.h"

namespace opprof::testing {

// The calls that fakes received, as words in order.
struct Log {
  std::string text;

  void add(const std::string& word) { text += (text.empty() ? "" : " ") + word; }
};

// It moves when told to, and by its cost at each reading.
class FakeClock : public Clock {
 public:
  explicit FakeClock(int64_t cost_ns = 0) : cost_ns_(cost_ns) {}

  int64_t cost_ns() const noexcept override { return cost_ns_; }
  void advance(int64_t ns) { now_ns_.fetch_add(ns, std::memory_order_relaxed); }

 protected:
  int64_t read_ns() noexcept override { return now_ns_.fetch_add(cost_ns_, std::memory_order_relaxed); }

 private:
  const int64_t cost_ns_;
  // Relaxed, so that it does not order threads and hide a race from the sanitizer.
  std::atomic<int64_t> now_ns_{1'000'000'007};
};

// Each stream has a time of its own, and its work is done once it has been waited for or told to finish.
// Memory is only counted. A copy takes 1 ns a byte.
class FakeDevice : public Device {
 public:
  explicit FakeDevice(Log& log) : Device("fake:0"), log_(log) {}

  void work(int64_t ns, Stream stream = nullptr) { streams_[stream].queued_ns += ns; }
  void finish(Stream stream) { streams_[stream].done_ns = streams_[stream].queued_ns; }
  size_t held_blocks() const { return blocks_.size(); }
  size_t held_stamps() const { return stamps_.size(); }

  Stamp stamp(Stream stream) override {
    step("stamp");
    stamps_[++last_stamp_] = {stream, streams_[stream].queued_ns};
    return last_stamp_;
  }
  void discard(Stamp stamp) noexcept override { stamps_.erase(stamp); }
  bool has_reached(Stamp stamp) override {
    const auto [stream, at_ns] = stamps_.at(stamp);
    return at_ns <= streams_[stream].done_ns;
  }
  int64_t elapsed_ns(Stamp start, Stamp end) override {
    step("elapsed");
    if (!has_reached(end)) throw std::logic_error("the time was read too early");
    return stamps_.at(end).second - stamps_.at(start).second;
  }
  void wait_for(Stamp stamp) override {
    step("wait");
    const auto [stream, at_ns] = stamps_.at(stamp);
    streams_[stream].done_ns = std::max(streams_[stream].done_ns, at_ns);
  }
  void synchronize(Stream stream) override {
    step("sync");
    finish(stream);
  }
  void synchronize_all() override {
    step("sync_all");
    for (auto& [stream, times] : streams_) finish(stream);
  }
  bool flush_caches(Stream stream) override {
    step("flush");
    work(1'000'000, stream);
    return most_blocks > 0;
  }
  void* allocate(size_t bytes) noexcept override {
    log_.add("allocate:" + std::to_string(bytes));
    return blocks_.size() < most_blocks ? &blocks_.emplace_back() : nullptr;
  }
  void release(void* memory) noexcept override {
    log_.add("release");
    blocks_.remove_if([&](const char& block) { return &block == memory; });
  }
  void fill(void* /*memory*/, size_t /*bytes*/, Stream /*stream*/) override { step("fill"); }
  void copy(void* /*to*/, const void* /*from*/, size_t bytes, Stream /*stream*/) override {
    log_.add("copy");
    work(copy_ns(static_cast<int64_t>(bytes)));
  }

  size_t most_blocks = 2;
  std::function<int64_t(int64_t)> copy_ns = [](int64_t bytes) { return bytes; };
  std::function<bool(const std::string&)> fails = [](const std::string&) { return false; };

 private:
  struct StreamTimes {
    int64_t queued_ns = 0;
    int64_t done_ns = 0;
  };

  void step(const std::string& name) {
    log_.add(name);
    if (fails(name)) throw DeviceError(name + " failed");
  }

  Log& log_;
  std::map<Stream, StreamTimes> streams_;
  std::map<Stamp, std::pair<Stream, int64_t>> stamps_;
  Stamp last_stamp_ = 0;
  std::list<char> blocks_;
};

// Its runs take `runs_ns`, round and round. Each of its other steps takes `chore_ns`.
class FakeRepeater : public Repeater {
 public:
  FakeRepeater(FakeClock& clock, std::vector<int64_t> runs_ns)
      : clock_(clock), runs_ns_(std::move(runs_ns)) {}

  uint64_t rerun_key() const override { return kind; }
  bool can_follow_own_call() const override { return can_follow; }
  bool open() override { return step("open", chore_ns); }
  bool prepare_run() override { return step("prepare", chore_ns); }
  bool run() override { return step("run", runs_ns_[runs++ % runs_ns_.size()]); }
  void discard_result() override { step("discard", chore_ns); }
  void close() override { step("close", chore_ns); }

  Log log;
  size_t runs = 0;
  uint64_t kind = 1;
  bool can_follow = false;
  int64_t chore_ns = 0;
  // Called in each step, with its name. It gives whether the step succeeds.
  std::function<bool(const std::string&)> on_step = [](const std::string&) { return true; };

 private:
  bool step(const std::string& name, int64_t ns) {
    log.add(name);
    clock_.advance(ns);
    return on_step(name);
  }

  FakeClock& clock_;
  std::vector<int64_t> runs_ns_;
};

}  // namespace opprof::testing
