#pragma once

#include <array>

#include "adapters/arrays/numpy_abi.h"
#include "adapters/arrays/op_spec.h"

namespace opprof::numpy {

using namespace arrays;

enum class UfuncMethod : uint8_t { kCall, kReduce, kAccumulate, kReduceat, kOuter, kAt };

inline constexpr std::array kUfuncMethodNames{"__call__", "reduce", "accumulate", "reduceat", "outer", "at"};

// A trusted ufunc is known to be a pure function of its operands.
const OpSpec& spec_of_ufunc(const Ufunc& ufunc, UfuncMethod method, const char* trusted_library);

}  // namespace opprof::numpy
