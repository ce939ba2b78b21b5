#include "core/peek.h"

#include <algorithm>
#include <array>

#include "core/call/stamps.h"

namespace opprof {

std::optional<Peek> measure_peek(Device& device, int64_t traffic_bytes) {
  // Far past any cache the rate no longer depends on the size.
  constexpr int64_t kMostCopyBytes = int64_t{1} << 30U;
  // Small copies are timed in batches, or the timer would be most of the figure.
  constexpr int64_t kBatchBytes = int64_t{1} << 20U;
  constexpr int64_t kMostCopiesInBatch = 1024;

  const int64_t copy_bytes = std::clamp<int64_t>(traffic_bytes / 2, 1, kMostCopyBytes);
  const int64_t copies = std::clamp<int64_t>(kBatchBytes / copy_bytes, 1, kMostCopiesInBatch);
  const auto size = static_cast<size_t>(copy_bytes);

  const Stream stream = device.private_stream();
  const Scratch from(device, size);
  if (!from) return std::nullopt;
  // Untouched pages would all map to one page of zeros, which never leaves the cache.
  device.fill(from.data(), size, stream);
  const Scratch to(device, size);
  if (!to) return std::nullopt;
  device.copy(to.data(), from.data(), size, stream);
  device.synchronize(stream);

  std::array<int64_t, 5> batches_ns{};
  for (int64_t& batch_ns : batches_ns) {
    Stamps stamps(device, stream);
    stamps.add();
    for (int64_t copy = 0; copy < copies; ++copy) device.copy(to.data(), from.data(), size, stream);
    stamps.add();
    device.synchronize(stream);
    batch_ns = stamps.elapsed_ns();
  }
  std::sort(batches_ns.begin(), batches_ns.end());
  const int64_t median_ns = batches_ns[batches_ns.size() / 2];
  if (median_ns <= 0) return std::nullopt;
  return Peek{copy_bytes, 2e9 * static_cast<double>(copy_bytes * copies) / static_cast<double>(median_ns)};
}

}  // namespace opprof
