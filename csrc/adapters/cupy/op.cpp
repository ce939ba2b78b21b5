#include "adapters/cupy/op.h"

#include <map>
#include <stdexcept>
#include <tuple>

namespace opprof::cupy {

const Op& Op::of(const arrays::OpSpec& cost, const arrays::OpSpec& repeat, OpId captured,
                 std::string_view work) {
  static const std::map<std::string_view, Work> kinds{
      {"always", Work::kAlways},          {"transfer", Work::kTransfer},
      {"inner_ops", Work::kInnerOps},     {"indexing", Work::kIndexing},
      {"conversion", Work::kConversion},  {"fusion", Work::kFusion},
      {"raw_kernel", Work::kRawKernel},   {"waiting", Work::kWaiting},
      {"compilation", Work::kCompilation}};
  const auto kind = kinds.find(work);
  if (kind == kinds.end()) throw std::invalid_argument("no kind of work is called " + std::string(work));
  const std::tuple key(&cost, &repeat, kind->second);
  static auto& ops = *new std::map<std::decay_t<decltype(key)>, Op>;
  return ops.emplace(key, Op{cost, repeat, captured, kind->second}).first->second;
}

}  // namespace opprof::cupy
