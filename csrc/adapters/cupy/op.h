// What the adapter knows about a CuPy op before it is called.
#pragma once

#include <string_view>

#include "adapters/arrays/op_spec.h"

namespace opprof::cupy {

// Which of an op's calls put work on a device.
enum class Work : uint8_t {
  kAlways,
  kTransfer,     // always, and on the array's own device
  kInnerOps,     // only through the ops that it calls; a view has none
  kIndexing,     // as kInnerOps for a basic index
  kConversion,   // as kInnerOps if its first argument is a CuPy array
  kFusion,       // as kInnerOps; without a CuPy array it is the user's plain function
  kRawKernel,    // always; its operands are in its third argument
  kWaiting,      // never: the host waits for the device
  kCompilation,  // never: its time is kept apart from the op that needs it
};

// Ops are never freed, so a call that outlasts its hook still has one.
struct Op {
  // Throws std::invalid_argument for a kind of work that does not exist.
  static const Op& of(const arrays::OpSpec& cost, const arrays::OpSpec& repeat, OpId captured,
                      std::string_view work);

  const arrays::OpSpec& cost;
  const arrays::OpSpec& repeat;  // it may take more arguments to be written than `cost` does
  OpId captured;                 // the name of a call that went into a graph and did not run
  Work work;
};

}  // namespace opprof::cupy
