// Holds what activity/cupti.h declares against CUPTI's own headers. It is compiled, never linked.
// KERNEL, COPY, PEER_COPY and MEMSET name the newest record of each kind in those headers.
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_version.h>

#include <type_traits>

#include "activity/cupti.h"

namespace opprof::cupti {
namespace {

template <class Type>
constexpr bool kIsWhole = std::is_integral_v<Type> || std::is_enum_v<Type>;

// Whether the two are passed alike. Our void* stands for any handle or record.
template <class Ours, class Theirs>
struct IsAlike : std::bool_constant<std::is_same_v<Ours, Theirs>> {};
template <class Ours, class Theirs>
  requires(kIsWhole<Ours> && kIsWhole<Theirs>)
struct IsAlike<Ours, Theirs> : std::bool_constant<sizeof(Ours) == sizeof(Theirs)> {};
template <class Ours, class Theirs>
struct IsAlike<Ours*, Theirs*> : std::disjunction<std::is_void<Ours>, IsAlike<Ours, Theirs>> {};
template <class OurResult, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
struct IsAlike<OurResult(Ours...), TheirResult(Theirs...)>
    : std::conjunction<IsAlike<OurResult, TheirResult>, IsAlike<Ours, Theirs>...> {};

static_assert(!IsAlike<Result(uint32_t*), decltype(cuptiGetTimestamp)>::value, "the check cannot fail");
static_assert(!IsAlike<Result(BufferReturn, BufferRequest), decltype(cuptiActivityRegisterCallbacks)>::value);

#define CHECK_CALL(member, name, parameters) static_assert(IsAlike<Result parameters, decltype(name)>::value);
OPPROF_CUPTI_CALLS(CHECK_CALL)
#ifdef HAS_ENABLED_KINDS
static_assert(IsAlike<EnabledKinds, decltype(cuptiActivityGetEnabledKinds)>::value);
#endif

#define CHECK_FIELD(Ours, ours, Theirs, theirs)                    \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(IsAlike<decltype(std::declval<Ours>().ours), decltype(Theirs::theirs)>::value)

#define CHECK_SHARED_FIELDS(Ours, Theirs)        \
  static_assert(sizeof(Ours) <= sizeof(Theirs)); \
  CHECK_FIELD(Ours, kind, Theirs, kind);         \
  CHECK_FIELD(Ours, start, Theirs, start);       \
  CHECK_FIELD(Ours, end, Theirs, end);           \
  CHECK_FIELD(Ours, device, Theirs, deviceId);   \
  CHECK_FIELD(Ours, stream, Theirs, streamId)

#define CHECK_COPY(Theirs)                                 \
  CHECK_SHARED_FIELDS(CopyRecord, Theirs);                 \
  CHECK_FIELD(CopyRecord, bytes, Theirs, bytes);           \
  CHECK_FIELD(CopyRecord, direction, Theirs, copyKind);    \
  CHECK_FIELD(CopyRecord, source_memory, Theirs, srcKind); \
  CHECK_FIELD(CopyRecord, target_memory, Theirs, dstKind)

CHECK_SHARED_FIELDS(KernelRecord, KERNEL);
CHECK_FIELD(KernelRecord, correlation, KERNEL, correlationId);
CHECK_FIELD(KernelRecord, name, KERNEL, name);
CHECK_COPY(COPY);
CHECK_FIELD(CopyRecord, correlation, COPY, correlationId);
CHECK_COPY(PEER_COPY);
CHECK_FIELD(PeerCopyRecord, correlation, PEER_COPY, correlationId);
CHECK_SHARED_FIELDS(CopyRecord, MEMSET);
CHECK_FIELD(CopyRecord, bytes, MEMSET, bytes);
CHECK_FIELD(CopyRecord, correlation, MEMSET, correlationId);
CHECK_FIELD(ApiCall, site, CUpti_CallbackData, callbackSite);
CHECK_FIELD(ApiCall, result, CUpti_CallbackData, functionReturnValue);
CHECK_FIELD(ApiCall, correlation, CUpti_CallbackData, correlationId);

static_assert(kSuccess == CUPTI_SUCCESS && kNoMoreRecords == CUPTI_ERROR_MAX_LIMIT_REACHED &&
              kHasSubscriber == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
static_assert(kDriverDomain == CUPTI_CB_DOMAIN_DRIVER_API && kRuntimeDomain == CUPTI_CB_DOMAIN_RUNTIME_API);
static_assert(kApiEnter == CUPTI_API_ENTER && kForcedFlush == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
static_assert(kCopy == CUPTI_ACTIVITY_KIND_MEMCPY && kMemset == CUPTI_ACTIVITY_KIND_MEMSET &&
              kKernel == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kPeerCopy == CUPTI_ACTIVITY_KIND_MEMCPY2);
static_assert(kHostToDevice == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD &&
              kDeviceToHost == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH &&
              kPeerToPeer == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
static_assert(kPageable == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE &&
              kManagedStatic == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);
static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE < kMostCallbackIds);

}  // namespace
}  // namespace opprof::cupti
