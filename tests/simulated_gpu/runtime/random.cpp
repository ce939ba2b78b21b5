// cuRAND and hipRAND, which stand behind CuPy's RandomState.
#include "libraries.h"

using namespace sim;

#define RAND(name) LIBRARY(rand##name)

constexpr Status kRandomFailed = 201;

struct Generator {  // NOLINT(misc-use-internal-linkage): the functions that take it would not be exported
  Handle stream = 0;
};

EXPORT Status RAND(GetVersion)(int* version) { return give(version, 10400); }
EXPORT Status RAND(CreateGenerator)(Generator** generator, int) { return give(generator, new Generator); }
EXPORT Status RAND(DestroyGenerator)(Generator* generator) {
  delete generator;
  return kSuccess;
}
EXPORT Status RAND(SetStream)(Generator* generator, Handle stream) {
  return give(&generator->stream, stream);
}
EXPORT Status RAND(SetPseudoRandomGeneratorSeed)(Generator*, unsigned long long) { return kSuccess; }
EXPORT Status RAND(SetGeneratorOffset)(Generator*, unsigned long long) { return kSuccess; }
EXPORT Status RAND(SetGeneratorOrdering)(Generator*, int) { return kSuccess; }

#define DISTRIBUTION(name)                                                               \
  EXPORT Status RAND(Generate##name)(Generator * generator, Address output) {            \
    return library_call(__func__, "random", kRandomFailed, generator->stream, {output}); \
  }

DISTRIBUTION()
DISTRIBUTION(LongLong)
DISTRIBUTION(Uniform)
DISTRIBUTION(UniformDouble)
DISTRIBUTION(Normal)
DISTRIBUTION(NormalDouble)
DISTRIBUTION(LogNormal)
DISTRIBUTION(LogNormalDouble)
DISTRIBUTION(Poisson)
