// The figures that a record keeps.
#pragma once

#include <cstdint>
#include <limits>

#include "base/single_writer.h"
#include "core/records/histogram.h"

namespace opprof {

// Sums over timed runs.
struct Moments {
  SingleWriter<int64_t> runs;
  SingleWriter<int64_t> min_ns{std::numeric_limits<int64_t>::max()};
  SingleWriter<int64_t> max_ns;
  SingleWriter<int64_t> sum_ns;
  SingleWriter<double> sum_squares;

  void add(int64_t ns) {
    runs.add(1);
    min_ns.lower_to(ns);
    max_ns.raise_to(ns);
    sum_ns.add(ns);
    sum_squares.add(static_cast<double>(ns) * static_cast<double>(ns));
  }

  void merge(const Moments& other) {
    runs.add(other.runs.get());
    min_ns.lower_to(other.min_ns.get());
    max_ns.raise_to(other.max_ns.get());
    sum_ns.add(other.sum_ns.get());
    sum_squares.add(other.sum_squares.get());
  }
};

struct Spread {
  Moments moments;
  Histogram histogram;

  void add(int64_t ns) {
    moments.add(ns);
    histogram.add(ns);
  }

  void merge(const Spread& other) {
    moments.merge(other.moments);
    histogram.merge(other.histogram);
  }
};

// Sums over the program's calls.
struct Totals {
  SingleWriter<int64_t> calls;
  SingleWriter<int64_t> total_ns;
  SingleWriter<int64_t> self_ns;
  SingleWriter<int64_t> program_ns;
  SingleWriter<int64_t> bytes_in;
  SingleWriter<int64_t> bytes_out;
  SingleWriter<double> flops;  // a GPU would overflow 64 bits in a few hours
  SingleWriter<int64_t> first_ns;
  SingleWriter<int64_t> first_at_ns;
  SingleWriter<int64_t> warm_calls;
  SingleWriter<int64_t> failed_calls;
  SingleWriter<int64_t> gil_calls;
  SingleWriter<int64_t> gil_ns;
  SingleWriter<int64_t> host_ns;
  // The most of `self_ns` that the device can have spent waiting for the host.
  SingleWriter<int64_t> launch_bound_ns;
  SingleWriter<int64_t> compile_ns;
  SingleWriter<int64_t> launch_bound_calls;

  void merge(const Totals& other) {
    if (other.calls.get() == 0) return;
    if (calls.get() == 0 || other.first_at_ns.get() < first_at_ns.get()) {
      first_ns = other.first_ns;
      first_at_ns = other.first_at_ns;
    }
    for (const auto sum :
         {&Totals::calls, &Totals::total_ns, &Totals::self_ns, &Totals::program_ns, &Totals::bytes_in,
          &Totals::bytes_out, &Totals::warm_calls, &Totals::failed_calls, &Totals::gil_calls, &Totals::gil_ns,
          &Totals::host_ns, &Totals::compile_ns, &Totals::launch_bound_calls, &Totals::launch_bound_ns}) {
      (this->*sum).add((other.*sum).get());
    }
    flops.add(other.flops.get());
  }
};

struct Statistics {
  Totals totals;
  Spread spread;

  void merge(const Statistics& other) {
    totals.merge(other.totals);
    spread.merge(other.spread);
  }
};

}  // namespace opprof
