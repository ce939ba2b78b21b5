#include "activity/work.h"

#include <array>
#include <cstring>

#include "activity/cupti.h"

namespace opprof::activity {
namespace {

template <class Record>
Record read_as(const void* record) {
  Record copy;
  std::memcpy(&copy, record, sizeof copy);
  return copy;
}

template <class Record>
Work common_part(const Record& record, Work::Kind kind, const Timescale& timescale) {
  Work work;
  work.kind = kind;
  work.device = record.device;
  work.stream = record.stream;
  work.correlation = record.correlation;
  // CUPTI writes zeros if it had no device memory for the times, or if it was flushed before the end.
  work.is_timed = record.start != 0 && record.end >= record.start;
  if (work.is_timed) {
    work.start_ns = timescale.ns_of(record.start);
    work.end_ns = timescale.ns_of(record.end);
  }
  return work;
}

}  // namespace

bool Work::is_to_host() const { return direction == cupti::kDeviceToHost; }
bool Work::is_transfer() const { return is_to_host() || direction == cupti::kHostToDevice; }
bool Work::is_pageable() const {
  return source_memory == cupti::kPageable || target_memory == cupti::kPageable;
}

std::string Work::copy_name() const {
  static constexpr std::array<const char*, cupti::kPeerToPeer + 1> kDirections{
      "Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
  static constexpr std::array<const char*, cupti::kManagedStatic + 1> kMemories{
      "Unknown", "Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"};
  const auto word = [](const auto& words, size_t number) {
    return words[number < words.size() ? number : 0];
  };
  if (kind == Kind::kMemset) return "Memset";
  return std::string("Memcpy ") + word(kDirections, direction) + " (" + word(kMemories, source_memory) +
         " -> " + word(kMemories, target_memory) + ")";
}

std::optional<Work> decode(const void* record, const Timescale& timescale) {
  const auto kind = read_as<uint32_t>(record);
  if (kind == cupti::kKernel) {
    const auto kernel = read_as<cupti::KernelRecord>(record);
    Work work = common_part(kernel, Work::Kind::kKernel, timescale);
    work.symbol = kernel.name;
    return work;
  }
  if (kind != cupti::kCopy && kind != cupti::kPeerCopy && kind != cupti::kMemset) return std::nullopt;
  const auto copy = read_as<cupti::CopyRecord>(record);
  Work work = common_part(copy, kind == cupti::kMemset ? Work::Kind::kMemset : Work::Kind::kCopy, timescale);
  work.bytes = static_cast<int64_t>(copy.bytes);
  if (kind == cupti::kMemset) return work;
  work.direction = copy.direction;
  work.source_memory = copy.source_memory;
  work.target_memory = copy.target_memory;
  if (kind == cupti::kPeerCopy) work.correlation = read_as<cupti::PeerCopyRecord>(record).correlation;
  return work;
}

}  // namespace opprof::activity
