#include "adapters/cupy/adapter.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "adapters/arrays/values.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/method_hooks.h"
#include "adapters/cupy/abi.h"
#include "adapters/cupy/observe.h"
#include "core/session.h"
#include "device/gpu_device.h"

namespace opprof::cupy {
namespace {

using python::Convention;
using python::Invocation;
using python::Ref;

// Never destroyed: Python is gone by then.
struct Hooks {
  python::Patches patches;
  Ref describe;
  Ref known;
  std::vector<std::pair<PyTypeObject*, ternaryfunc>> kernel_calls;  // kept, for a caller that copied a hook
}& hooks = *new Hooks;

void wait_without_gil(const std::function<void()>& wait) {
  // PyGILState_Check alone says yes to every thread once there has been a subinterpreter.
  if (python::is_finalizing() || PyGILState_GetThisThreadState() == nullptr || PyGILState_Check() == 0) {
    wait();
    return;
  }
  PyThreadState* const thread = PyEval_SaveThread();
  wait();
  PyEval_RestoreThread(thread);
}

const Op* op_at(PyObject* address) {
  return address != nullptr && address != Py_None ? static_cast<const Op*>(PyLong_AsVoidPtr(address))
                                                  : nullptr;
}

const Op* known_op(PyObject* kernel) {
  return hooks.known ? op_at(PyDict_GetItem(hooks.known.get(), kernel)) : nullptr;
}

// An exception is left set only if it is the program's, as for Ctrl-C.
const Op* described_op(const Invocation& invocation) {
  if (!hooks.describe) return nullptr;
  const Ref describe = Ref::share(hooks.describe.get());
  const Invocation question{Convention::kUnbound, false,           describe.get(),
                            invocation.self,      invocation.args, invocation.count()};
  const Ref address(question.call());
  if (address) return op_at(address.get());
  python::HeldError error = python::HeldError::take();
  if (!error.is_a(PyExc_Exception) || python::passes_through_user_code(error.traceback())) error.raise();
  return nullptr;
}

ternaryfunc original_call_of(PyObject* kernel) {
  const auto found =
      std::find_if(hooks.kernel_calls.begin(), hooks.kernel_calls.end(),
                   [kernel](const auto& type) { return PyObject_TypeCheck(kernel, type.first); });
  return found->second;
}

// `launch` is the kernel, its grid and its block.
PyObject* launch_raw_kernel(PyObject* launch, PyObject* operands, PyObject* kwargs) {
  PyObject* const* parts = PySequence_Fast_ITEMS(launch);
  const Ref args(PyTuple_Pack(3, parts[1], parts[2], operands));
  return args ? original_call_of(parts[0])(parts[0], args.get(), kwargs) : nullptr;
}

Invocation of_tuple(void* function, PyObject* self, PyObject* args, PyObject* kwargs) {
  const auto count = static_cast<size_t>(PyTuple_GET_SIZE(args));
  return {Convention::kTupleAndDict,
          false,
          function,
          self,
          PySequence_Fast_ITEMS(args),
          count,
          nullptr,
          args,
          kwargs};
}

// Turns `kernel(grid, block, operands, **options)` into a call whose arguments are the operands.
PyObject* observe_raw_kernel(const Op& op, const Invocation& invocation) {
  constexpr std::array kNames{"grid", "block", "args"};
  const Ref options(invocation.dict != nullptr ? PyDict_Copy(invocation.dict) : PyDict_New());
  if (!options) return nullptr;
  std::array<PyObject*, kNames.size()> parts{};
  for (size_t at = 0; at < parts.size(); ++at) {
    parts[at] =
        at < invocation.count() ? invocation.args[at] : PyDict_GetItemString(options.get(), kNames[at]);
    if (parts[at] == nullptr) return invocation.call();
    if (at >= invocation.count()) PyDict_DelItemString(options.get(), kNames[at]);
  }
  if (invocation.count() > parts.size() || !arrays::is_sequence(parts[2])) return invocation.call();
  const Ref launch(PyTuple_Pack(3, invocation.self, parts[0], parts[1]));
  const Ref operands(launch ? PySequence_Tuple(parts[2]) : nullptr);
  if (!operands) return nullptr;
  return observe(
      op, of_tuple(reinterpret_cast<void*>(launch_raw_kernel), launch.get(), operands.get(), options.get()));
}

PyObject* observe_kernel(const Invocation& invocation) {
  if (is_of_no_interest()) return invocation.call();
  const Op* op = known_op(invocation.self);
  const bool is_known = op != nullptr;
  if (!is_known) op = described_op(invocation);
  if (op == nullptr) return PyErr_Occurred() != nullptr ? nullptr : invocation.call();
  if (op->work == Work::kRawKernel) return observe_raw_kernel(*op, invocation);
  if (op->work != Work::kFusion) return observe(*op, invocation);

  if (!arrays::has_device_argument(invocation)) return invocation.call();
  // What a fused function writes is known only once it has been traced.
  return observe(*op, invocation, is_known ? nullptr : described_op);
}

PyObject* kernel_call_hook(PyObject* kernel, PyObject* args, PyObject* kwargs) {
  return observe_kernel(of_tuple(reinterpret_cast<void*>(original_call_of(kernel)), kernel, args, kwargs));
}

enum class Binding : uint8_t { kFunction, kOperand, kPlainMethod, kKernel };

// `target` is a tuple of the function and the address of its Op.
template <Binding kBinding>
PyObject* call_observed(PyObject* target, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  PyObject* const function = PyTuple_GET_ITEM(target, 0);
  const Op* const op = op_at(PyTuple_GET_ITEM(target, 1));
  const auto size = static_cast<size_t>(count);
  if constexpr (kBinding == Binding::kFunction) {
    return observe(*op, {Convention::kVectorcall, false, reinterpret_cast<void*>(PyObject_Vectorcall),
                         function, args, size, names});
  }
  // The models of indexing take their arguments on trust.
  const bool is_sound =
      count > 0 && (kBinding != Binding::kOperand ||
                    (as_device_array(args[0]) != nullptr && (op->work != Work::kIndexing || count > 1)));
  if (!is_sound) return PyObject_Vectorcall(function, args, size, names);
  const Invocation invocation{
      Convention::kUnbound, kBinding == Binding::kOperand, function, args[0], args + 1, size - 1, names};
  return kBinding == Binding::kKernel ? observe_kernel(invocation) : observe(*op, invocation);
}

template <Binding kBinding>
PyObject* observed(PyObject* function, const Op* op) {
  static PyMethodDef definition{"observed", python::as_c_function(call_observed<kBinding>),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  const Ref target(Py_BuildValue("ON", function, PyLong_FromVoidPtr(const_cast<Op*>(op))));
  Ref made(target ? PyCFunction_New(&definition, target.get()) : nullptr);
  return kBinding == Binding::kFunction || !made ? made.release() : PyInstanceMethod_New(made.get());
}

}  // namespace

void attach(PyObject* cupy_module, PyObject* can_repeat_fft, PyObject* describe, PyObject* known) {
  if (arrays::np.array_type == nullptr) throw std::runtime_error("its NumPy is not recognised");
  recognize(cupy_module, can_repeat_fft);
  hooks.describe = Ref::share(describe);
  hooks.known = Ref::share(known);
  gpu::set_waiter(wait_without_gil);
  Session::instance().expect_devices();
}

void detach() {
  hooks.patches.restore();
  hooks.describe = {};
  hooks.known = {};
}

void hook_kernel_type(PyTypeObject* type) {
  if (type->tp_call == kernel_call_hook) return;
  if (type->tp_call == nullptr || type->tp_vectorcall_offset != 0) {
    throw std::runtime_error("the way that its kernels are called is not as expected");
  }
  const auto is_it = [type](const auto& known) { return known.first == type; };
  if (std::none_of(hooks.kernel_calls.begin(), hooks.kernel_calls.end(), is_it)) {
    hooks.kernel_calls.emplace_back(type, type->tp_call);
  }
  hooks.patches.set_slot(
      type, [](PyTypeObject* in) { return reinterpret_cast<void**>(&in->tp_call); },
      reinterpret_cast<void*>(kernel_call_hook));
}

bool hook_c_function(PyObject* callable, const Op& op) {
  const auto handle = [](const void* context, const Invocation& invocation) {
    return observe(*static_cast<const Op*>(context), invocation);
  };
  return python::hook_method(hooks.patches, callable, {handle, &op, false});
}

PyObject* observed_function(PyObject* function, const Op& op) {
  return observed<Binding::kFunction>(function, &op);
}

PyObject* observed_method(PyObject* function, const Op& op, bool self_is_operand) {
  return self_is_operand ? observed<Binding::kOperand>(function, &op)
                         : observed<Binding::kPlainMethod>(function, &op);
}

PyObject* observed_kernel_call(PyObject* function) { return observed<Binding::kKernel>(function, nullptr); }

}  // namespace opprof::cupy
