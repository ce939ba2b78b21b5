// The dtypes, shape and bytes of the arrays in a call that has no cost model. It needs the GIL.
#pragma once

#include <array>

#include "adapters/compiled/interruption.h"
#include "adapters/cpython/invocation.h"
#include "core/call/description.h"
#include "costs/operand.h"

namespace opprof::compiled {

// `check(tensor)` is PyTorch's test for whether a `__torch_function__`, a subclass's or a mode's, would run.
void set_override_check(PyObject* check);

// `value` may be null, for a function that takes no tensor.
bool is_overridden(PyObject* value);

class Operands {
 public:
  explicit Operands(Interruption& interruption) : interruption_(interruption) {}

  // `result` is null if the call failed. The description then points into this object.
  void describe(const python::Invocation& invocation, PyObject* result, Description& description);

 private:
  // The arrays that go in, or those that come out.
  struct Side {
    Footprint footprint;
    std::vector<python::Ref> tensors;  // read last, because that may run Python code
    bool is_known = true;
  };

  int64_t finish(Side& side);
  void add(PyObject* value, Side& side, int depth_left);
  void add_buffer(PyObject* value, Side& side);
  bool add_tensor(PyObject* value, Side& side);
  void note(DtypeId dtype, const int64_t* dims, int rank);

  Interruption& interruption_;
  Dtypes dtypes_;
  std::array<int64_t, kMaxRank> dims_;  // of the largest array
  int rank_ = -1;
  int64_t most_elements_ = -1;
  int values_left_ = 100'000;
  Layout layout_ = Layout::kUnknown;
};

}  // namespace opprof::compiled
