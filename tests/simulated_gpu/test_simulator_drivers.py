"""The libraries as the profiler meets them: loaded by name, and called directly."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p

import pytest

pytestmark = pytest.mark.simulated_gpu

LIBRARIES = {"cuda": "libcuda.so.1", "rocm": "libamdhip64.so.7"}
PREFIXES = {"cuda": "cu", "rocm": "hip"}
SHARED_EXPORTS = """
    Init DriverGetVersion GetErrorString GetErrorName DeviceGetName DeviceGetAttribute EventRecord EventQuery
    EventSynchronize EventElapsedTime StreamSynchronize StreamQuery StreamIsCapturing MemsetD8Async
    ThreadExchangeStreamCaptureMode
"""
EXPORTS = {
    "cuda": """
        DeviceGetCount DeviceGet DeviceTotalMem_v2 DevicePrimaryCtxRetain DevicePrimaryCtxRelease_v2
        CtxGetCurrent CtxSetCurrent CtxGetDevice CtxPushCurrent_v2 CtxPopCurrent_v2 CtxSynchronize EventCreate
        EventDestroy_v2 EventElapsedTime_v2 StreamCreate StreamDestroy_v2 MemAlloc_v2 MemFree_v2 MemGetInfo_v2
        MemcpyDtoDAsync_v2
    """,
    "rocm": """
        RuntimeGetVersion GetDeviceCount DeviceTotalMem GetDevice SetDevice DeviceSynchronize EventDestroy
        EventCreateWithFlags StreamCreateWithFlags StreamDestroy Malloc Free MemGetInfo MemcpyDtoDAsync
        GetLastError PeekAtLastError
    """,
}


@pytest.fixture
def driver(cp, vendor):
    """Looks up a function by its name without the vendor's prefix."""
    library = ctypes.CDLL(LIBRARIES[vendor])
    return lambda name: getattr(library, PREFIXES[vendor] + name, None)


def test_exports(driver, vendor):
    assert [name for name in (SHARED_EXPORTS + EXPORTS[vendor]).split() if driver(name) is None] == []


def test_attributes_go_by_the_vendors_numbers(driver, gpu, vendor):
    values = [c_int() for _ in range(3)]
    for value, number in zip(values, (38, 36, 37) if vendor == "cuda" else (19, 60, 59), strict=True):
        assert driver("DeviceGetAttribute")(byref(value), number, 1) == 0
    assert [value.value for value in values] == [gpu.l2_bytes, gpu.memory_clock_khz, gpu.bus_width_bits]
    assert driver("DeviceGetAttribute")(byref(values[0]), 38, gpu.device_count) == 101


def test_a_fresh_thread_needs_a_context_only_on_cuda(driver, gpu, vendor):
    def synchronize_null_stream():
        statuses = [driver("StreamSynchronize")(None)]
        if vendor == "cuda":
            context = c_void_p()
            driver("DevicePrimaryCtxRetain")(byref(context), 1)
            driver("CtxPushCurrent_v2")(context)
            statuses.append(driver("StreamSynchronize")(None))
            driver("CtxPopCurrent_v2")(None)
            statuses.append(driver("StreamSynchronize")(None))
        return statuses

    with ThreadPoolExecutor(1) as pool:
        statuses = pool.submit(synchronize_null_stream).result()
    assert statuses == ([201, 0, 201] if vendor == "cuda" else [0])
    assert [call.device for call in gpu.log("stream_sync")] == ([None, 1, None] if vendor == "cuda" else [0])


def test_a_failed_call_reaches_the_programs_last_error_only_on_hip(cp, driver, vendor):
    assert driver("EventQuery")(c_void_p(0xBAD)) == 400
    cp.cuda.Device().synchronize()
    prefix = {"cuda": "cuda", "rocm": "hip"}[vendor]
    last_error = getattr(ctypes.CDLL(LIBRARIES[vendor]), f"{prefix}GetLastError")
    assert [last_error(), last_error()] == [400 if vendor == "rocm" else 0, 0]


def test_a_relaxed_thread_may_query_an_earlier_event_during_a_global_capture(cp, driver):
    stream = cp.cuda.Stream()
    earlier = stream.record()
    stream.synchronize()
    stream.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    mode = c_int(cp.cuda.runtime.streamCaptureModeRelaxed)
    driver("ThreadExchangeStreamCaptureMode")(byref(mode))
    assert (mode.value, driver("EventQuery")(c_void_p(earlier.ptr))) == (0, 0)
    assert driver("StreamIsCapturing")(None, byref(c_int())) == 906
    stream.end_capture()


def test_a_memset_stays_inside_its_allocation(cp, driver):
    array = cp.empty(4096, "u1")
    assert driver("MemsetD8Async")(c_void_p(array.data.ptr), 7, c_size_t(4096), None) == 0
    assert driver("MemsetD8Async")(c_void_p(array.data.ptr), 9, c_size_t(4097), None) == 1
    assert (array.get() == 7).all()
