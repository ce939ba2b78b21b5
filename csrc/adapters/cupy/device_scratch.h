#pragma once

#include "adapters/arrays/rerun/scratch_arrays.h"
#include "core/call/call.h"

namespace opprof::cupy {

// Scratch arrays from CuPy's own allocator, which gives cached memory back to the program when it runs short.
class DeviceScratch final : public arrays::ScratchArrays {
 public:
  explicit DeviceScratch(const Queue& queue) : queue_(queue) {}

  PyTypeObject* array_type() const override;
  python::Ref make(Operand layout, arrays::Descr* descr, int64_t written_bytes) override;
  bool copy(PyObject* scratch, PyObject* original) override;

 private:
  Queue queue_;
};

}  // namespace opprof::cupy
