// The calls into CUPTI, and the records that it writes. Its headers are not needed to build.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "device/gpu_driver.h"

namespace opprof::cupti {

using Result = int;
using Subscriber = void*;

constexpr Result kSuccess = 0;
constexpr Result kNoMoreRecords = 12;
constexpr Result kHasSubscriber = 39;

constexpr uint32_t kDriverDomain = 1;
constexpr uint32_t kRuntimeDomain = 2;
constexpr uint32_t kMostCallbackIds = 2048;  // in a domain; CUDA 13 has under 900
constexpr uint32_t kApiEnter = 0;
constexpr uint32_t kForcedFlush = 1;

// Kinds of records.
constexpr uint32_t kCopy = 1;
constexpr uint32_t kMemset = 2;
constexpr uint32_t kKernel = 10;  // the kind that lets kernels overlap
constexpr uint32_t kPeerCopy = 22;

// Directions of copies, and kinds of memory.
constexpr uint8_t kHostToDevice = 1;
constexpr uint8_t kDeviceToHost = 2;
constexpr uint8_t kPeerToPeer = 10;
constexpr uint8_t kPageable = 1;
constexpr uint8_t kManagedStatic = 7;

// CUPTI adds fields only at the end of a record. These are the first ones, which CUDA 12 and 13 share.
// NOLINTBEGIN(modernize-avoid-c-arrays): they mirror C structs
struct KernelRecord {
  uint32_t kind;
  uint32_t cache_settings[3];
  uint64_t start;
  uint64_t end;
  uint64_t completed;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t sizes[10];
  uint32_t correlation;
  int64_t grid;
  const char* name;
};

// A memset's record has this layout too, but for the three bytes after `kind`.
struct CopyRecord {
  uint32_t kind;
  uint8_t direction;
  uint8_t source_memory;
  uint8_t target_memory;
  uint8_t flags;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t correlation;  // not of a peer copy
};

struct PeerCopyRecord {
  CopyRecord copy;
  uint32_t other_ids[3];
  uint32_t correlation;
};
// NOLINTEND(modernize-avoid-c-arrays)

struct ApiCall {
  uint32_t site;
  const char* function;
  const void* parameters;
  void* result;
  const char* symbol;
  gpu::Context context;
  uint32_t context_id;
  uint64_t* data;
  uint32_t correlation;
};

using ApiCallback = void (*)(void* user, uint32_t domain, uint32_t id, const void* call);
using BufferRequest = void (*)(uint8_t** buffer, size_t* bytes, size_t* most_records);
using BufferReturn = void (*)(gpu::Context context, uint32_t stream, uint8_t* buffer, size_t bytes,
                              size_t used_bytes);

// X(member, name, parameters). Each returns a Result.
#define OPPROF_CUPTI_CALLS(X)                                                         \
  X(result_text, cuptiGetResultString, (Result, const char**))                        \
  X(timestamp, cuptiGetTimestamp, (uint64_t*))                                        \
  X(subscribe, cuptiSubscribe, (Subscriber*, ApiCallback, void*))                     \
  X(unsubscribe, cuptiUnsubscribe, (Subscriber))                                      \
  X(callback_name, cuptiGetCallbackName, (uint32_t, uint32_t, const char**))          \
  X(enable_callback, cuptiEnableCallback, (uint32_t, Subscriber, uint32_t, uint32_t)) \
  X(register_buffers, cuptiActivityRegisterCallbacks, (BufferRequest, BufferReturn))  \
  X(enable, cuptiActivityEnable, (uint32_t))                                          \
  X(disable, cuptiActivityDisable, (uint32_t))                                        \
  X(flush, cuptiActivityFlushAll, (uint32_t))                                         \
  X(set_flush_period, cuptiActivityFlushPeriod, (uint32_t))                           \
  X(next_record, cuptiActivityGetNextRecord, (uint8_t*, size_t, void**))              \
  X(dropped_records, cuptiActivityGetNumDroppedRecords, (gpu::Context, uint32_t, size_t*))

// Only late releases of CUDA 13 have it.
using EnabledKinds = Result(Subscriber, uint32_t*, uint32_t*, uint32_t*);

class Library {
 public:
  // The copy that the program has loaded, or else one from a wheel under `package_folders`, a toolkit or
  // the linker's path, for CUDA `newest_cuda` at most. Throws DeviceError if there is none.
  static const Library& find(const std::vector<std::string>& package_folders, int newest_cuda);

  template <class Signature, class... Arguments>
  void require(const gpu::Entry<Signature>& entry, Arguments... arguments) const {
    check(entry.call(arguments...), entry.name);
  }
  void check(Result result, const char* call) const;

  std::string name;
  void* handle;
  EnabledKinds* enabled_kinds;  // may be null

// NOLINTBEGIN(bugprone-macro-parentheses): these are types
#define OPPROF_CUPTI_ENTRY(member, symbol, parameters) \
  gpu::Entry<Result parameters> member{reinterpret_cast<Result(*) parameters>(address_of(#symbol)), #symbol};
  // NOLINTEND(bugprone-macro-parentheses)
  OPPROF_CUPTI_CALLS(OPPROF_CUPTI_ENTRY)

 private:
  explicit Library(const system::Library& found);
  void* address_of(const char* symbol) const;
};

}  // namespace opprof::cupti
