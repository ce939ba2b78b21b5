// Code objects as the sampler reads them: without the GIL, so any of them may be freed at any moment.
#pragma once

#include <optional>

#include "adapters/cpython/stack_walk.h"
#include "base/flat_map.h"

namespace opprof::python {

struct RemoteCode {
  CodeOwner owner;
  int bytecode_bytes = 0;
  int first_offset = 0;  // before this instruction a frame is still being set up
  int local_slots = 0;   // a frame's locals and value stack
  uint32_t deaths = 0;   // see count_code_deaths
};

class RemoteCodes {
 public:
  // Nothing if no live code object is at that address.
  std::optional<RemoteCode> find(const PyCodeObject* address);
  // As describe_site, cached.
  Site site_of(const RunningFrame& frame, int offset, StackId inner);

 private:
  struct KnownSite {
    Site site;
    uint32_t deaths;
  };

  FlatMap<SiteKey, RemoteCode> codes_;
  FlatMap<SiteKey, KnownSite> sites_;
  int package_lines_ = 0;
};

}  // namespace opprof::python
