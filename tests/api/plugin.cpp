// An engine that Python loads.
#include <opprof.hpp>
#include <stdexcept>

extern "C" {

// Gives 100 for each of its own runs, and 1 for each extra one.
int step() {
  static const opprof::Work work = opprof::Work("step").label("layer", "7").moves(8, 4).computes(3);
  const opprof::Scope scope("engine");
  int runs = 0;
  opprof::run(work, [&] { runs += 100; }, [&] { ++runs; });
  return runs;
}

// Gives 1 if the program's own call threw, and the extra one's exception stayed away.
int fail() {
  try {
    const opprof::Scope scope("failing");
    // NOLINTNEXTLINE(bugprone-std-exception-baseclass): a program may throw anything.
    opprof::run(opprof::Work("fail"), [] { throw 1; }, [] { throw std::runtime_error("extra"); });
  } catch (const int thrown) {
    return thrown;
  }
  return 0;
}

void launch() {
  const opprof::Work outer("launch");
  const opprof::Call call(outer, OPPROF_MAY_RELAY);
  const opprof::Work kernel("kernel");
  opprof_add_time(&kernel, opprof_define_device("npu:0"), OPPROF_UNKNOWN, 1500);
}
}
