// Code objects as the sampler reads them: without the GIL, so any of them may be freed at any moment.
#pragma once

#include <optional>

#include "adapters/cpython/death_counts.h"
#include "adapters/cpython/stack_walk.h"

namespace opprof::python {

struct RemoteCode {
  CodeOwner owner;
  int bytecode_bytes = 0;
  int first_offset = 0;  // before this instruction a frame is still being set up
  int local_slots = 0;   // a frame's locals and value stack
  uint32_t deaths = 0;   // near it, when it was read
};

class RemoteCodes {
 public:
  // Nothing if no live code object is at that address.
  std::optional<RemoteCode> find(const PyCodeObject* address);
  // As describe_site, cached.
  Site site_of(const RunningFrame& frame, int offset, StackId inner);

 private:
  static constexpr size_t kMostEntries = 32'768;

  DeathCheckedCache<AddressKey<const void*>, RemoteCode, kMostEntries> codes_;
  DeathCheckedCache<SiteKey, Site, kMostEntries> sites_;
  int package_lines_ = 0;
};

}  // namespace opprof::python
