// cuBLAS and hipBLAS. The pointers are logged inputs first, output last.
#include "libraries.h"

using namespace sim;

#ifdef SIMULATE_HIP
#define BLAS_V2(name) hipblas##name
constexpr Status kBlasFailed = 5;
#else
#define BLAS_V2(name) cublas##name##_v2
constexpr Status kBlasFailed = 13;
#endif
#define BLAS(name) LIBRARY(blas##name)
#define RUN_BLAS(kind, ...) return library_call(__func__, kind, kBlasFailed, blas->stream, {__VA_ARGS__})

struct Blas {  // NOLINT(misc-use-internal-linkage): the functions that take it would not be exported
  Handle stream = 0;
  int pointer_mode = 0, math_mode = 0;
};
using Scalar = const void*;
using Stride = long long;

EXPORT Status BLAS_V2(Create)(Blas** blas) { return give(blas, new Blas); }
EXPORT Status BLAS_V2(Destroy)(Blas* blas) {
  delete blas;
  return kSuccess;
}
EXPORT Status BLAS_V2(GetVersion)(Blas*, int* version) { return give(version, 130000); }
EXPORT Status BLAS_V2(SetStream)(Blas* blas, Handle stream) { return give(&blas->stream, stream); }
EXPORT Status BLAS_V2(GetStream)(Blas* blas, Handle* stream) { return give(stream, blas->stream); }
EXPORT Status BLAS_V2(SetPointerMode)(Blas* blas, int mode) { return give(&blas->pointer_mode, mode); }
EXPORT Status BLAS_V2(GetPointerMode)(Blas* blas, int* mode) { return give(mode, blas->pointer_mode); }
EXPORT Status BLAS(SetMathMode)(Blas* blas, int mode) { return give(&blas->math_mode, mode); }
EXPORT Status BLAS(GetMathMode)(Blas* blas, int* mode) { return give(mode, blas->math_mode); }

// Each is declared only as far as its last array.
EXPORT Status BLAS(GemmEx)(Blas* blas, int, int, int, int, int, Scalar, Address a, int, int, Address b, int,
                           int, Scalar, Address c) {
  RUN_BLAS("gemm", a, b, c);
}
EXPORT Status BLAS(SgemmEx)(Blas* blas, int, int, int, int, int, Scalar, Address a, int, int, Address b, int,
                            int, Scalar, Address c) {
  RUN_BLAS("gemm", a, b, c);
}
EXPORT Status BLAS(GemmStridedBatchedEx)(Blas* blas, int, int, int, int, int, Scalar, Address a, int, int,
                                         Stride, Address b, int, int, Stride, Scalar, Address c) {
  RUN_BLAS("gemm", a, b, c);
}

#define FOR_TYPE(T, dot)                                                                                     \
  EXPORT Status BLAS_V2(T##gemm)(Blas * blas, int, int, int, int, int, Scalar, Address a, int, Address b,    \
                                 int, Scalar, Address c) {                                                   \
    RUN_BLAS("gemm", a, b, c);                                                                               \
  }                                                                                                          \
  EXPORT Status BLAS(T##gemmBatched)(Blas * blas, int, int, int, int, int, Scalar, Address a, int,           \
                                     Address b, int, Scalar, Address c) {                                    \
    RUN_BLAS("gemm", a, b, c);                                                                               \
  }                                                                                                          \
  EXPORT Status BLAS(T##gemmStridedBatched)(Blas * blas, int, int, int, int, int, Scalar, Address a, int,    \
                                            Stride, Address b, int, Stride, Scalar, Address c) {             \
    RUN_BLAS("gemm", a, b, c);                                                                               \
  }                                                                                                          \
  EXPORT Status BLAS_V2(T##gemv)(Blas * blas, int, int, int, Scalar, Address a, int, Address x, int, Scalar, \
                                 Address y) {                                                                \
    RUN_BLAS("blas", a, x, y);                                                                               \
  }                                                                                                          \
  EXPORT Status BLAS(T##geam)(Blas * blas, int, int, int, int, Scalar, Address a, int, Scalar, Address b,    \
                              int, Address c) {                                                              \
    RUN_BLAS("blas", a, b, c);                                                                               \
  }                                                                                                          \
  EXPORT Status BLAS_V2(T##axpy)(Blas * blas, int, Scalar, Address x, int, Address y) {                      \
    RUN_BLAS("blas", x, y);                                                                                  \
  }                                                                                                          \
  EXPORT Status BLAS_V2(T##scal)(Blas * blas, int, Scalar, Address x) { RUN_BLAS("blas", x); }               \
  EXPORT Status BLAS_V2(T##dot)(Blas * blas, int, Address x, int, Address y, int, Address result) {          \
    RUN_BLAS("blas", x, y, result);                                                                          \
  }

FOR_TYPE(S, dot)
FOR_TYPE(D, dot)
FOR_TYPE(C, dotu)
FOR_TYPE(Z, dotu)
