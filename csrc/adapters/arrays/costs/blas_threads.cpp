#include "adapters/arrays/costs/blas_threads.h"

#include <unordered_map>

#include "adapters/cpython/ref.h"
#include "core/session.h"
#include "platform/system.h"

namespace opprof::arrays {
namespace {

using ThreadCount = int (*)();

// Each wheel brings a BLAS of its own, so the search starts from an extension that is linked to it.
ThreadCount thread_count_behind(const char* module_name) {
  PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
  if (module == nullptr || !PyModule_Check(module)) return nullptr;
  PyObject* const file = PyDict_GetItemString(PyModule_GetDict(module), "__file__");
  const char* const path = file != nullptr && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : nullptr;
  if (path == nullptr) {
    PyErr_Clear();
    return nullptr;
  }
  void* const handle = system::load_library({path}).handle;
  if (handle == nullptr) return nullptr;
  for (const char* name :
       {"scipy_openblas_get_num_threads64_", "scipy_openblas_get_num_threads", "openblas_get_num_threads64_",
        "flexiblas_get_num_threads", "openblas_get_num_threads", "MKL_Get_Max_Threads"}) {
    if (void* const symbol = system::find_symbol(handle, name)) return reinterpret_cast<ThreadCount>(symbol);
  }
  return nullptr;
}

ThreadCount thread_count_of(const OpName& op) {
  if (op.category != "gemm" && op.category != "linalg") return nullptr;
  if (op.library == "scipy") return thread_count_behind("scipy.linalg._fblas");
  return op.library == "numpy" ? thread_count_behind("numpy.linalg._umath_linalg") : nullptr;
}

}  // namespace

void note_blas_threads(OpId op, Record& record) {
  static Session& session = Session::instance();
  static const CounterId threads = session.intern_counter("pool_threads");
  static const CounterId calls = session.intern_counter("pool_calls");
  static auto& counts = *new std::unordered_map<OpId, ThreadCount>;
  const auto [found, is_new] = counts.try_emplace(op);
  if (is_new) found->second = thread_count_of(session.op_name(op));
  if (found->second == nullptr) return;
  record.add_counter(threads, found->second());
  record.add_counter(calls, 1);
}

}  // namespace opprof::arrays
