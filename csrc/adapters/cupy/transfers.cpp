#include "adapters/cupy/transfers.h"

#include "adapters/arrays/values.h"
#include "adapters/cupy/abi.h"

namespace opprof::cupy {

void count_transfer(const arrays::OpCall& call, Work work, const Cost& cost, Record& record) {
  static const CounterId to_host = Session::instance().intern_counter("to_host_bytes");
  static const CounterId to_device = Session::instance().intern_counter("to_device_bytes");
  // Another library's array may lie anywhere, and then what is read is not known.
  if (work == Work::kAlways || !cost.has_bytes_in() || !cost.has_bytes_out()) return;
  if (PyObject_TypeCheck(call.result, arrays::np.array_type)) {
    record.add_counter(to_host, cost.bytes_out);
  } else if (work == Work::kTransfer ||
             (work == Work::kConversion && !arrays::has_device_argument(call.invocation))) {
    record.add_counter(to_device, cost.bytes_out);
  }
}

}  // namespace opprof::cupy
