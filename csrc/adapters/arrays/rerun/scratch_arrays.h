#pragma once

#include "adapters/arrays/array.h"
#include "adapters/cpython/ref.h"
#include "device/device.h"

namespace opprof::arrays {

// Makes one library's private arrays, for extra runs to write.
class ScratchArrays {
 public:
  virtual ~ScratchArrays() = default;

  virtual PyTypeObject* array_type() const = 0;

  // An array with the strides and alignment of `layout`, so that it is as fast or slow to write.
  // Null if it cannot be had, perhaps with an exception set.
  virtual python::Ref make(Operand layout, Descr* descr, int64_t written_bytes) = 0;

  // False with an exception set.
  virtual bool copy(PyObject* scratch, PyObject* original) = 0;

 protected:
  // Scratch may be small, or a few times what the op writes. More would dwarf the op itself.
  static bool is_affordable(const Operand& layout, int64_t written_bytes) {
    constexpr int64_t kFreeBytes = int64_t{256} << 10U;
    constexpr int64_t kMostPerWrittenByte = 16;
    const int64_t bytes = extent_of(layout).bytes();
    return bytes <= kFreeBytes || bytes / kMostPerWrittenByte <= written_bytes;
  }
};

// NumPy arrays that own their memory, whose pages are touched already.
class HostScratch final : public ScratchArrays {
 public:
  explicit HostScratch(Device& host) : host_(host) {}

  PyTypeObject* array_type() const override { return np.array_type; }
  python::Ref make(Operand layout, Descr* descr, int64_t written_bytes) override;
  bool copy(PyObject* scratch, PyObject* original) override { return np.copy_into(scratch, original) == 0; }

 private:
  Device& host_;
};

}  // namespace opprof::arrays
