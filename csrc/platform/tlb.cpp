#include "platform/tlb.h"

#ifdef __x86_64__
#include <cpuid.h>

#include <array>

namespace opprof::system {
namespace {

struct Registers {
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
};

// Zeros for a leaf that the processor does not have.
Registers cpuid(unsigned leaf, unsigned subleaf = 0) {
  Registers found;
  return __get_cpuid_count(leaf, subleaf, &found.a, &found.b, &found.c, &found.d) != 0 ? found : Registers{};
}

std::optional<Tlb> intel_tlb() {
  constexpr unsigned kLeaf = 0x18;
  constexpr unsigned kForInstructions = 2;
  std::optional<Tlb> largest;
  const unsigned last = cpuid(kLeaf).a;
  for (unsigned subleaf = 0; subleaf <= last && subleaf < 64; ++subleaf) {
    const Registers tlb = cpuid(kLeaf, subleaf);
    const unsigned type = tlb.d & 0x1FU;
    const bool holds_base_pages = (tlb.b & 1U) != 0;
    const int64_t ways = tlb.b >> 16U;
    if (type == 0 || type == kForInstructions || !holds_base_pages) continue;
    if (ways * tlb.c > (largest ? largest->entries : 0)) largest = {ways * tlb.c, ways};
  }
  return largest;
}

std::optional<Tlb> amd_tlb() {
  constexpr std::array<int64_t, 16> kWaysByCode{0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128, 0};
  const unsigned tlb = cpuid(0x80000006).b;
  const bool counts_in_32s = (cpuid(0x80000021).a & (1U << 14U)) != 0;
  const int64_t entries = int64_t{(tlb >> 16U) & 0xFFFU} * (counts_in_32s ? 32 : 1);
  const int64_t ways = kWaysByCode.at(tlb >> 28U);
  // No AMD processor has fewer. A hypervisor may pass the count on and hide its unit.
  constexpr int64_t kLeastEntries = 256;
  if (ways == 0 || entries < kLeastEntries) return std::nullopt;
  return Tlb{entries, ways};
}

}  // namespace

std::optional<Tlb> last_data_tlb() {
  const std::optional<Tlb> tlb = intel_tlb();
  return tlb ? tlb : amd_tlb();
}

}  // namespace opprof::system
#else
std::optional<opprof::system::Tlb> opprof::system::last_data_tlb() { return std::nullopt; }
#endif
