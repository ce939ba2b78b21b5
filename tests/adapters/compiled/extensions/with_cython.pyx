# cython: language_level=3
from cython cimport floating


def total(double[:] values):
    cdef double result = 0
    for at in range(values.shape[0]):
        result += values[at]
    return result


def fused_total(floating[:] values):
    return sum([values[at] for at in range(values.shape[0])])


cdef class Model:
    cpdef total(self, double[:] values):
        return total(values)

    def fused_total(self, floating[:] values):
        return fused_total(values)
