// Lets a CPU build of PyTorch hold "cuda" tensors and a current stream. Their kernels are written in Python.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

namespace {

const c10::Device kDevice(c10::kCUDA, 0);
c10::StreamId current_stream = 0;
c10::DeviceIndex tensors_device = 0;

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return kDevice; }
  c10::Device getDevice() const override { return kDevice; }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::Stream getStream(c10::Device /*device*/) const override {
    return c10::Stream(c10::Stream::UNSAFE, kDevice, current_stream);
  }
  c10::Stream exchangeStream(c10::Stream /*stream*/) const override { return getStream(kDevice); }
  c10::DeviceIndex deviceCount() const noexcept override { return 2; }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);

at::Tensor floats(int64_t count) {
  const size_t bytes = static_cast<size_t>(count) * sizeof(float);
  c10::DataPtr memory = c10::GetCPUAllocator()->allocate(bytes);
  memory.unsafe_set_device(c10::Device(c10::kCUDA, tensors_device));
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage({}, bytes, std::move(memory)), c10::DispatchKey::CUDA, caffe2::TypeMeta::Make<float>());
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous({count});
  return tensor;
}

// An op whose own kernel is Python's is never rerun, so this one only hands its work to Python.
at::Tensor& negate(at::Tensor& tensor) {
  c10::Dispatcher::singleton()
      .findSchemaOrThrow("stand_in::write", "")
      .typed<void(const at::Tensor&)>()
      .call(tensor);
  return tensor;
}

}  // namespace

// The library must be named libtorch_cuda.so, where opprof looks for this.
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t /*device*/, void** stream) {
  *stream =
      reinterpret_cast<void*>(current_stream);  // NOLINT(performance-no-int-to-ptr): the id is the handle
  return 0;
}

TORCH_LIBRARY(stand_in, library) {
  library.def("floats", floats);
  library.def("write(Tensor x) -> ()");
  library.def("allocate_on", [](int64_t device) { tensors_device = static_cast<c10::DeviceIndex>(device); });
  library.def("use_stream", [](int64_t stream) { current_stream = stream; });
}

TORCH_LIBRARY_IMPL(aten, CUDA, library) { library.impl("neg_", negate); }
