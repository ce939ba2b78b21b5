// Explains the time outside ops, by line and by kind.
#pragma once

#include <bitset>
#include <map>
#include <mutex>

#include "sampler/sources.h"
#include "sampler/thread_time.h"

namespace opprof::sampler {

// It writes the file's section "samples". It has no thread of its own: whoever calls `tick` sets the rate.
class Sampler {
 public:
  static constexpr size_t kMostSpans = 65'536;

  // It must outlive the session's last snapshot.
  Sampler(Session& session, ScopeTimes& scopes, Interpreter& interpreter, Scheduler& scheduler);

  // Ticks count between these two. A new epoch clears the samples, and sampling goes on.
  void begin();
  void end();
  // Takes one sample of each thread.
  void tick();

  // Held during each member. It is taken before the scopes' and the session's.
  std::mutex& mutex() { return mutex_; }

 private:
  // What the session knows of a thread.
  struct Activity {
    ThreadClocks clocks;
    int64_t ops_ns = 0;
    std::optional<Kind> busy_with;  // an op, or extra work
    bool is_in_hook = false;
    bool has_state = false;  // a ThreadState, which goes when the thread ends
  };

  struct CpuUse {
    int64_t ran_ns = 0;
    int64_t queued_ns = 0;  // ready to run, with no CPU
  };

  struct Thread {
    ThreadTime time;
    Activity activity{};
    int64_t cpu_ns = -1;
    int64_t queued_ns = 0;
    Place place{};
    std::optional<Sample> last{};  // if the last tick found it outside ops
    size_t last_span = SIZE_MAX;
    CpuUse use_before{};  // when sampling began
    CpuUse use{};
  };

  // A run of equal samples, for the timeline.
  struct Span {
    int64_t os_id;
    Sample sample;
    int64_t start_ns;
    int64_t end_ns;
  };

  // What a new epoch clears.
  struct Samples {
    uint32_t epoch = 0;
    int rate = 0;
    int64_t ticked_at_wall_ns = 0;
    int64_t ticked_at_ns = 0;  // from the session's start, with pauses
    std::map<int64_t, Thread> threads;
    Totals of_ended_threads;
    std::deque<Span> spans;
    int64_t dropped_spans = 0;
  };

  void follow_epoch();
  Activity activity_of(int64_t os_id);
  CpuUse cpu_use_of(int64_t os_id);
  void sample(int64_t os_id, Thread& thread, bool is_oldest, int64_t now_ns);
  Sample look_at(int64_t os_id, Thread& thread);
  Kind kind_outside_ops(int64_t os_id, const Thread& thread, bool has_run);
  bool stays_in_one_instruction(int64_t os_id, const Thread& thread);
  void add_span(int64_t os_id, Thread& thread, const Sample& sample, int64_t now_ns);
  void finish(int64_t os_id, Thread& thread);
  void fold_if_ended(const std::vector<int64_t>& listed);

  // These are in section.cpp.
  using EntryIndices = std::map<std::pair<int64_t, Sample>, size_t>;
  std::string write(Snapshot& snapshot);
  static void write_cpu_use(JsonWriter& json, CpuUse use);
  void write_spans(JsonWriter& json, const std::map<int64_t, int>& ids, const EntryIndices& indices) const;

  Session& session_;
  ScopeTimes& scopes_;
  Interpreter& interpreter_;
  Scheduler& scheduler_;
  std::mutex mutex_;
  bool is_sampling_ = false;
  Samples samples_;
  std::bitset<4096> was_native_;  // by a hash of the instruction
};

}  // namespace opprof::sampler
