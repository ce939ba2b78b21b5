// The names and messages of the error codes.
#include "simulator.h"

#ifdef SIMULATE_HIP
#define RUNTIME_NAME(cuda, hip) "hip" hip
#else
#define RUNTIME_NAME(cuda, hip) "cuda" cuda
#endif
#define ERROR_AS(status, driver, cuda, hip, message) \
  {status, "CUDA_ERROR_" driver, RUNTIME_NAME("Error" cuda, "Error" hip), message}
#define ERROR(status, driver, runtime, message) ERROR_AS(status, driver, runtime, runtime, message)

namespace sim {

const ErrorText* find_error(Status status) {
  static const ErrorText kErrors[] = {
      {kSuccess, "CUDA_SUCCESS", RUNTIME_NAME("Success", "Success"), "no error"},
      ERROR(kInvalidValue, "INVALID_VALUE", "InvalidValue", "invalid argument"),
      ERROR_AS(kOutOfMemory, "OUT_OF_MEMORY", "MemoryAllocation", "OutOfMemory", "out of memory"),
      ERROR_AS(kNotInitialized, "NOT_INITIALIZED", "InitializationError", "NotInitialized",
               "initialization error"),
      ERROR(kNoDevice, "NO_DEVICE", "NoDevice", "no capable device is detected"),
      ERROR(kInvalidDevice, "INVALID_DEVICE", "InvalidDevice", "invalid device ordinal"),
      ERROR_AS(kInvalidImage, "INVALID_IMAGE", "InvalidKernelImage", "InvalidImage",
               "device kernel image is invalid"),
      ERROR_AS(kInvalidContext, "INVALID_CONTEXT", "DeviceUninitialized", "InvalidContext",
               "invalid device context"),
      ERROR_AS(kInvalidHandle, "INVALID_HANDLE", "InvalidResourceHandle", "InvalidHandle",
               "invalid resource handle"),
      ERROR(kIllegalState, "ILLEGAL_STATE", "IllegalState",
            "the operation cannot be performed in the present state"),
      ERROR_AS(kNotFound, "NOT_FOUND", "SymbolNotFound", "NotFound", "named symbol not found"),
      ERROR(kNotReady, "NOT_READY", "NotReady", "device not ready"),
      ERROR(kIllegalAddress, "ILLEGAL_ADDRESS", "IllegalAddress", "an illegal memory access was encountered"),
      ERROR(kLaunchFailure, "LAUNCH_FAILED", "LaunchFailure", "unspecified launch failure"),
      ERROR(kNotSupported, "NOT_SUPPORTED", "NotSupported", "operation not supported"),
      ERROR(kCaptureUnsupported, "STREAM_CAPTURE_UNSUPPORTED", "StreamCaptureUnsupported",
            "operation not permitted when stream is capturing"),
      ERROR(kCaptureInvalidated, "STREAM_CAPTURE_INVALIDATED", "StreamCaptureInvalidated",
            "operation failed due to a previous error during capture"),
      ERROR(kCaptureUnmatched, "STREAM_CAPTURE_UNMATCHED", "StreamCaptureUnmatched",
            "capture was not ended in the same stream as it began"),
      ERROR(kCaptureImplicit, "STREAM_CAPTURE_IMPLICIT", "StreamCaptureImplicit",
            "operation would make the legacy stream depend on a capturing blocking stream"),
      ERROR(kCapturedEvent, "CAPTURED_EVENT", "CapturedEvent",
            "operation not permitted on an event last recorded in a capturing stream"),
      ERROR(kCaptureWrongThread, "STREAM_CAPTURE_WRONG_THREAD", "StreamCaptureWrongThread",
            "attempt to terminate a thread-local capture sequence from another thread"),
  };
  for (const ErrorText& error : kErrors) {
    if (error.status == status) return &error;
  }
  return nullptr;
}

}  // namespace sim
