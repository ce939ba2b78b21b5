"""Reads from memory the pointers that the hooks replace."""

import ctypes
import importlib
import sys
import types

import numpy as np

WORD = ctypes.sizeof(ctypes.c_void_p)
# Positions in CPython's structs, in words.
TP_DEALLOC, TP_VECTORCALL_OFFSET, TP_AS_MAPPING, TP_HASH, TP_CALL = 6, 7, 14, 15, 16
M_ML, D_METHOD, D_WRAPPED, ML_METH = 2, 5, 6, 1
UFUNC_API_SIZE = 43

core = importlib.import_module(f"numpy.{'core' if np.__version__ < '2' else '_core'}._multiarray_umath")


def word(address, index):
    return ctypes.c_size_t.from_address(address + index * WORD).value


def vectorcall(function):
    return word(id(function) + word(id(type(function)), TP_VECTORCALL_OFFSET), 0)


def mapping_slots(kind):
    return [word(word(id(kind), TP_AS_MAPPING), index) for index in range(3)]


def ufunc_api():
    get = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    table = get(("PyCapsule_GetPointer", ctypes.pythonapi))(core._UFUNC_API, None)
    return [word(table, index) for index in range(UFUNC_API_SIZE)]


def pointers():
    def each(kind, *owners):
        return [value for owner in owners for value in vars(owner).values() if type(value) is kind]

    def c_functions(at, functions):
        return [word(word(id(function), at), ML_METH) for function in functions]

    generators = (np.random.Generator, np.random.RandomState)
    draws = each(type(vars(np.random.Generator)["normal"]), *generators)
    return {
        "ufuncs": [vectorcall(ufunc) for ufunc in each(np.ufunc, core)],
        "dispatchers": [vectorcall(function) for function in each(type(np.sum), *MODULES)],
        "functions": c_functions(M_ML, each(types.BuiltinFunctionType, core)),
        "methods": c_functions(D_METHOD, each(types.MethodDescriptorType, np.ndarray)),
        "ufunc methods": c_functions(D_METHOD, each(types.MethodDescriptorType, np.ufunc)),
        "draws": c_functions(D_METHOD if type(draws[0]) is types.MethodDescriptorType else M_ML, draws),
        "indexing": mapping_slots(np.ndarray),
        "a subclass's indexing": mapping_slots(Earlier),
        "slot wrappers": [
            word(id(slot), D_WRAPPED) for slot in each(types.WrapperDescriptorType, np.ndarray)
        ],
        "ufunc type": [word(id(np.ufunc), slot) for slot in (TP_DEALLOC, TP_CALL)],
        "hash": word(id(types.BuiltinFunctionType), TP_HASH),
        "ufunc API": ufunc_api(),
        "finders": (id(sys.meta_path), list(sys.meta_path)),
        "code": [id(function.__code__) for function in each(types.FunctionType, np)],
    }


class Earlier(np.ndarray):
    pass


MODULES = (np, np.linalg, np.fft)
