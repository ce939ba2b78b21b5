#include "prefetch.h"

EXPORT sim::Status hipMemPrefetchAsync(sim::Address address, std::size_t bytes, int device,
                                       sim::Handle stream) {
  RUNTIME(return sim::prefetch(address, bytes, device, stream));
}
