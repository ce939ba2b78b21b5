#include "probes/cpu_probe.h"

#include <algorithm>
#include <stdexcept>

#include "probes/team.h"

namespace opprof::probes {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kBlockBytes = kBlockDoubles * sizeof(double);
// For each thread. Below this, the nearest cache serves, and plain loads and stores always win.
constexpr size_t kLargeBytes = size_t{64} << 10U;

size_t arrays_in(Pattern pattern) {
  if (pattern == Pattern::kTriad) return 3;
  return pattern == Pattern::kCopy ? 2 : 1;
}

Arrays lay_out(char* memory, size_t bytes, Pattern pattern) {
  const size_t arrays = arrays_in(pattern);
  // Arrays that start alike within a page keep a load from being mistaken for a recent store.
  const size_t unit = bytes / arrays >= kPageBytes ? kPageBytes : kBlockBytes;
  const size_t count = bytes / arrays / unit * unit / sizeof(double);
  auto* const a = reinterpret_cast<double*>(memory);
  return {a, arrays > 1 ? a + count : nullptr, arrays > 2 ? a + (2 * count) : nullptr, count};
}

// Runs passes of one loop on a whole team. Each member has its own, and all make the same decisions.
class Trial {
 public:
  Trial(Team& team, size_t member, const Effort& effort, double pass_work)
      : team_(team), member_(member), effort_(effort), pass_work_(pass_work), start_ns_(now_ns_of_team()) {}

  // Also leaves the caches as this loop leaves them.
  template <class Loop>
  Sample warm_up(const Loop& loop) {
    for (passes_ = 1;; passes_ *= 8) {
      const Sample sample = time(loop);
      if (sample.cpu_ns * 16 < effort_.sample_ns) continue;
      passes_ = std::max<int64_t>(1, passes_ * effort_.sample_ns / sample.cpu_ns);
      return sample;
    }
  }

  template <class Loop>
  Sample time(const Loop& loop) {
    return team_.time(member_, pass_work_ * static_cast<double>(passes_), [&] { loop(passes_); });
  }

  template <class Loop>
  std::vector<Sample> repeat(const Loop& loop) {
    std::vector<Sample> samples{time(loop)};
    while (static_cast<int>(samples.size()) < effort_.repetitions && !has_spent(1)) {
      samples.push_back(time(loop));
    }
    return samples;
  }

  bool warms_up() const { return effort_.warms_up; }

  bool has_spent(double share) const {
    return static_cast<double>(team_.last_end_ns(member_) - start_ns_) >
           share * static_cast<double>(effort_.budget_ns);
  }

 private:
  int64_t now_ns_of_team() {
    team_.time(member_, 0, [] {});
    return team_.last_end_ns(member_);
  }

  Team& team_;
  size_t member_;
  const Effort& effort_;
  double pass_work_;
  int64_t start_ns_;
  int64_t passes_ = 1;
};

// By CPU time, so that a way does not lose because another process ran meanwhile.
double rate_of(const Sample& sample) { return sample.work / static_cast<double>(sample.cpu_ns); }

Measurement run_fastest(Trial& trial, const std::vector<Way>& ways, const Arrays& arrays, bool is_large) {
  const auto loop_of = [&arrays](const Way& way) {
    return [&arrays, &way](int64_t passes) { way.run(arrays, passes); };
  };
  const Way* fastest = nullptr;
  double best_rate = 0;
  std::vector<Sample> trials;
  for (const Way& way : ways) {
    if (way.is_for_large_arrays && !is_large) continue;
    if (fastest != nullptr && is_large && trial.has_spent(0.7)) break;
    const Sample first = trial.warm_up(loop_of(way));
    const double rate = rate_of(trials.emplace_back(trial.warms_up() ? trial.time(loop_of(way)) : first));
    if (rate > best_rate) std::tie(fastest, best_rate) = std::pair(&way, rate);
  }
  if (fastest == nullptr) throw std::logic_error("no way to run the pattern");
  if (trial.warms_up()) trial.warm_up(loop_of(*fastest));
  return {fastest->name, trial.repeat(loop_of(*fastest)), trials};
}

}  // namespace

CpuProbe::CpuProbe(std::vector<int> cpus, size_t most_bytes)
    : kernels_(supported_kernels().front()),
      cpus_(std::move(cpus)),
      thread_bytes_(most_bytes / std::max<size_t>(1, cpus_.size())),
      pages_(most_bytes + (cpus_.size() * kPageBytes)) {
  if (cpus_.empty()) throw std::invalid_argument("a probe needs a CPU");
  // As NumPy does for large arrays. Small pages would measure the TLB.
  system::prefer_huge_pages(pages_.data(), most_bytes);
}

size_t CpuProbe::share_of(size_t bytes) const {
  const size_t own_bytes = bytes / cpus_.size() / kBlockBytes * kBlockBytes;
  if (own_bytes < kLeastThreadBytes || own_bytes > thread_bytes_) {
    throw std::invalid_argument("the size is out of this probe's range");
  }
  return own_bytes;
}

char* CpuProbe::memory_of(size_t member) const {
  return pages_.data() + (member * ((thread_bytes_ + kPageBytes - 1) / kPageBytes * kPageBytes));
}

void CpuProbe::grow(size_t bytes) {
  const size_t own_bytes = share_of(bytes);
  if (own_bytes <= touched_bytes_) return;
  // The thread that first writes a page gets it from its own memory node.
  Team::run(cpus_, [&](Team& /*team*/, size_t member) {
    auto* const doubles = reinterpret_cast<double*>(memory_of(member));
    std::fill(doubles + (touched_bytes_ / sizeof(double)), doubles + (own_bytes / sizeof(double)), 1.0);
  });
  touched_bytes_ = own_bytes;
}

Measurement CpuProbe::bandwidth(Pattern pattern, size_t bytes, const Effort& effort) {
  grow(bytes);
  const size_t own_bytes = share_of(bytes);
  Measurement result;
  Team::run(cpus_, [&](Team& team, size_t member) {
    const Arrays arrays = lay_out(memory_of(member), own_bytes, pattern);
    const size_t transfers = pattern == Pattern::kUpdate ? 2 : arrays_in(pattern);
    Trial trial(team, member, effort,
                static_cast<double>(cpus_.size() * transfers * arrays.count * sizeof(double)));
    Measurement own = run_fastest(trial, kernels_.ways_of(pattern), arrays, own_bytes >= kLargeBytes);
    if (member == 0) result = std::move(own);
  });
  return result;
}

Measurement CpuProbe::arithmetic(bool is_float64, const Effort& effort) {
  const Chains chains = is_float64 ? kernels_.float64 : kernels_.float32;
  Measurement result{"multiply-add", {}, {}};
  Team::run(cpus_, [&](Team& team, size_t member) {
    Trial trial(team, member, effort, 2 * chains(1) * static_cast<double>(cpus_.size()));
    trial.warm_up(chains);
    std::vector<Sample> samples = trial.repeat(chains);
    if (member == 0) result.samples = std::move(samples);
  });
  return result;
}

Measurement touch_fresh_pages(size_t bytes, bool prefers_huge_pages, int repetitions) {
  Measurement result{prefers_huge_pages ? "huge pages" : "pages", {}, {}};
  Team::run({0}, [&](Team& team, size_t member) {
    const size_t page_bytes = system::page_bytes();
    for (int repetition = 0; repetition < repetitions; ++repetition) {
      const Pages pages(bytes);
      if (prefers_huge_pages) system::prefer_huge_pages(pages.data(), bytes);
      volatile char* const memory = pages.data();
      result.samples.push_back(team.time(member, static_cast<double>(bytes), [&] {
        for (size_t at = 0; at < bytes; at += page_bytes) memory[at] = 1;
      }));
    }
  });
  return result;
}

}  // namespace opprof::probes
