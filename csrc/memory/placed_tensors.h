// Tensors that an engine has placed in buffers of its own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/flat_map.h"
#include "base/hash.h"

namespace opprof {

// The names are copied.
struct PlacedTensor {
  std::string_view name;
  uint64_t buffer_id = 0;  // any number that tells the buffers apart, such as an address
  std::string_view buffer_name;
  int64_t buffer_bytes = -1;  // negative if unknown
  int64_t offset = 0;
  int64_t bytes = 0;
  bool is_view = false;
};

class PlacedTensors {
 public:
  static constexpr size_t kMostTensors = 1'000'000;

  struct Tensor {
    std::string name;
    int64_t offset;
    int64_t bytes;
  };

  struct Buffer {
    std::string name;
    int64_t bytes;
    std::vector<Tensor> tensors;
  };

  // Of a view only the buffer is kept. A tensor that was seen before costs two lookups.
  void place(const PlacedTensor& tensor);

  const std::vector<Buffer>& buffers() const { return buffers_; }
  bool is_cut_short() const { return is_cut_short_; }

 private:
  bool has_room();

  FlatMap<Digest, size_t> buffer_positions_;
  FlatMap<Digest, bool> seen_tensors_;
  std::vector<Buffer> buffers_;
  bool is_cut_short_ = false;
};

}  // namespace opprof
