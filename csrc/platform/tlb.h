#pragma once

#include <cstdint>
#include <optional>

namespace opprof::system {

struct Tlb {
  int64_t entries;
  int64_t ways;
};

// The largest TLB for data on base pages, if the processor tells. A miss in it costs a page walk.
std::optional<Tlb> last_data_tlb();

}  // namespace opprof::system
