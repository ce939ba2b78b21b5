// The loops that c_api.py times. Each gives its nanoseconds for one turn, on the slowest of its threads.
#include <opprof.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <thread>
#include <vector>

namespace {

// A thread's own clock leaves out the time for which another process had its core.
double thread_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (static_cast<double>(now.tv_sec) * 1e9) + static_cast<double>(now.tv_nsec);
}

template <class Turn>
double ns_per_turn(int threads, int turns, const Turn& turn) {
  std::vector<double> times_ns(threads);
  std::atomic<int> waiting{threads};
  const auto loop = [&](int thread) {
    turn();
    --waiting;
    while (waiting > 0) std::this_thread::yield();
    const double start_ns = thread_ns();
    for (int done = 0; done < turns; ++done) turn();
    times_ns[thread] = (thread_ns() - start_ns) / turns;
  };
  std::vector<std::thread> all;
  all.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) all.emplace_back(loop, thread);
  for (std::thread& thread : all) thread.join();
  return *std::max_element(times_ns.begin(), times_ns.end());
}

}  // namespace

extern "C" double two_clock_reads(int threads, int turns) {
  return ns_per_turn(threads, turns, [] {
    opprof_now_ns();
    opprof_now_ns();
  });
}

extern "C" double one_op(int threads, int turns) {
  opprof_work work = opprof_work_of(opprof_define_op("empty", nullptr));
  work.bytes_in = work.bytes_out = 64;
  work.flops = 8;
  work.dtypes[0] = opprof_define_dtype("float32");
  return ns_per_turn(threads, turns, [&work] { opprof_end(opprof_begin(0), &work); });
}
