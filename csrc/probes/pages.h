#pragma once

#include <cstddef>
#include <new>

#include "platform/system.h"

namespace opprof::probes {

// Untouched memory that goes back to the system at once. Throws std::bad_alloc.
class Pages {
 public:
  explicit Pages(size_t bytes) : bytes_(bytes), memory_(system::map_pages(bytes)) {
    if (memory_ == nullptr) throw std::bad_alloc();
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { system::unmap_pages(memory_, bytes_); }

  char* data() const { return static_cast<char*>(memory_); }

 private:
  size_t bytes_;
  void* memory_;
};

}  // namespace opprof::probes
