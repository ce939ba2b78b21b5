#include "memory/placed_tensors.h"

#include <functional>

namespace opprof {

void PlacedTensors::place(const PlacedTensor& tensor) {
  const std::hash<std::string_view> hash;
  // A freed buffer's id may come back for another, so its name and size count too.
  const Digest buffer = Digest().add(hash(tensor.buffer_name), tensor.buffer_id, tensor.buffer_bytes);
  const size_t* position = buffer_positions_.find(buffer);
  if (position == nullptr) {
    if (!has_room()) return;
    buffers_.push_back({std::string(tensor.buffer_name), tensor.buffer_bytes, {}});
    position = &buffer_positions_.insert(buffer, buffers_.size() - 1);
  }
  if (tensor.is_view || tensor.offset < 0 || tensor.bytes < 0) return;

  const Digest placed = Digest(buffer).add(hash(tensor.name), tensor.offset, tensor.bytes);
  if (seen_tensors_.find(placed) != nullptr || !has_room()) return;
  buffers_[*position].tensors.push_back({std::string(tensor.name), tensor.offset, tensor.bytes});
  seen_tensors_.insert(placed, true);
}

bool PlacedTensors::has_room() {
  is_cut_short_ = seen_tensors_.size() >= kMostTensors || buffers_.size() >= kMostTensors;
  return !is_cut_short_;
}

}  // namespace opprof
