// An extension in CPython's own API: one function for each calling convention, and a callable class.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

// CPython fixes the signatures, and finds PyInit by its name.
// NOLINTBEGIN(misc-unused-parameters, misc-use-internal-linkage)

static PyObject* total_of(PyObject* array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) != 0) return NULL;
  double sum = 0;
  for (Py_ssize_t at = 0; at < view.len / (Py_ssize_t)sizeof(double); ++at) sum += ((double*)view.buf)[at];
  PyBuffer_Release(&view);
  return PyFloat_FromDouble(sum);
}

static PyObject* total(PyObject* self, PyObject* array) { return total_of(array); }

static PyObject* total_tuple(PyObject* self, PyObject* args) {
  PyObject* array;
  return PyArg_ParseTuple(args, "O", &array) ? total_of(array) : NULL;
}

static PyObject* total_keywords(PyObject* self, PyObject* args, PyObject* kwargs) {
  static char* names[] = {"values", NULL};
  PyObject* array;
  return PyArg_ParseTupleAndKeywords(args, kwargs, "O", names, &array) ? total_of(array) : NULL;
}

static PyObject* total_fast(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  return total_of(args[0]);
}

static PyObject* same(PyObject* self, PyObject* value) { return Py_NewRef(value); }

// Calls its first argument with the others.
static PyObject* call(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return PyObject_Vectorcall(args[0], args + 1, count - 1, NULL);
}

// np.ones(count), or None for 0.
static PyObject* ones(PyObject* self, PyObject* count) {
  if (PyObject_Not(count)) Py_RETURN_NONE;
  PyObject* numpy = PyImport_ImportModule("numpy");
  PyObject* made = PyObject_CallMethod(numpy, "ones", "O", count);
  Py_DECREF(numpy);
  return made;
}

typedef struct {
  PyObject ob_base;
  PyObject* kept;
} Model;

static int model_init(Model* self, PyObject* args, PyObject* kwargs) {
  PyObject* kept;
  if (!PyArg_ParseTuple(args, "O", &kept)) return -1;
  Py_XSETREF(self->kept, Py_NewRef(kept));
  return 0;
}

static void model_free(Model* self) {
  Py_XDECREF(self->kept);
  Py_TYPE(self)->tp_free(self);
}

static PyObject* call_kept(Model* self, PyObject* array) { return PyObject_CallOneArg(self->kept, array); }

static PyObject* static_total(PyObject* self, PyObject* array) { return total_of(array); }

static PyMethodDef model_methods[] = {{"total", total, METH_O},
                                      {"static_total", static_total, METH_O | METH_STATIC},
                                      {"call_kept", (PyCFunction)call_kept, METH_O},
                                      {NULL}};

static PyTypeObject model_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plain_c.Model",
                                  .tp_basicsize = sizeof(Model),
                                  .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                  .tp_new = PyType_GenericNew,
                                  .tp_init = (initproc)model_init,
                                  .tp_dealloc = (destructor)model_free,
                                  .tp_call = total_keywords,
                                  .tp_methods = model_methods};

// The linker keeps a constant table in read-only memory.
static PyObject* locked_total(PyObject* self, PyObject* array) { return total_of(array); }
static const PyMethodDef locked_functions[] = {{"locked_total", locked_total, METH_O}, {NULL}};

static PyMethodDef functions[] = {
    {"total", total, METH_O},
    {"total_tuple", total_tuple, METH_VARARGS},
    {"total_keywords", (PyCFunction)total_keywords, METH_VARARGS | METH_KEYWORDS},
    {"total_fast", (PyCFunction)total_fast, METH_FASTCALL | METH_KEYWORDS},
    {"same", same, METH_O},
    {"alias_of_same", same, METH_O},
    {"call", (PyCFunction)call, METH_FASTCALL},
    {"ones", ones, METH_O},
    {NULL}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain_c", NULL, -1, functions};

PyMODINIT_FUNC PyInit_plain_c(void) {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddFunctions(module, (PyMethodDef*)locked_functions);
  PyModule_AddType(module, &model_type);
  return module;
}
// NOLINTEND(misc-unused-parameters, misc-use-internal-linkage)
