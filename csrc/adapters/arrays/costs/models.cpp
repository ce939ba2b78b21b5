#include "adapters/arrays/costs/models.h"

#include <map>
#include <stdexcept>

namespace opprof::arrays {
namespace {

template <models::Transform kTransform, int kDefaultAxes>
void fft(const OpCall& call, Tally& tally) {
  models::fft(call, tally, kTransform, kDefaultAxes);
}

const std::map<std::string_view, Model>& shared_models() {
  using models::Transform;
  static const std::map<std::string_view, Model> by_name{
      {"unknown", models::operands},
      {"relay", models::opaque},
      {"opaque", models::opaque},
      {"kernel", models::kernel},
      {"per_output", models::per_output},
      {"per_input", models::per_input},
      {"early_exit", models::early_exit},
      {"move", models::move},
      {"move_each", models::move_each},
      {"allocate", models::allocate},
      {"eye", models::eye},
      {"trace", models::trace},
      {"draw", models::draw},
      {"from_outside", models::from_outside},
      {"to_file", models::to_file},
      {"getitem", models::getitem},
      {"setitem", models::setitem},
      {"item", models::item},
      {"gather", models::gather},
      {"lookup", models::lookup},
      {"at", models::ufunc_at},
      {"reduceat", models::reduceat},
      {"put", models::put},
      {"matmul", models::matmul},
      {"vecdot", models::vecdot},
      {"matvec", models::matvec},
      {"vecmat", models::vecmat},
      {"contraction", models::contraction},
      {"einsum", models::einsum},
      {"convolution", models::convolution},
      {"lapack", models::lapack},
      {"solve", models::solve},
      {"inverse", models::inverse},
      {"determinant", models::determinant},
      {"cholesky", models::cholesky},
      {"qr", models::qr},
      {"norm", models::norm},
      {"fft", fft<Transform::kComplex, 1>},
      {"fft2", fft<Transform::kComplex, 2>},
      {"fftn", fft<Transform::kComplex, 0>},
      {"rfft", fft<Transform::kFromReal, 1>},
      {"rfft2", fft<Transform::kFromReal, 2>},
      {"rfftn", fft<Transform::kFromReal, 0>},
      {"irfft", fft<Transform::kToReal, 1>},
      {"irfft2", fft<Transform::kToReal, 2>},
      {"irfftn", fft<Transform::kToReal, 0>},
  };
  return by_name;
}

auto& added_models = *new std::map<std::string_view, Model>;

}  // namespace

void add_model(std::string_view name, Model model) { added_models[name] = model; }

bool is_shared_model(std::string_view name) { return added_models.count(name) == 0; }

Model model_named(std::string_view name) {
  const auto& models = is_shared_model(name) ? shared_models() : added_models;
  const auto found = models.find(name);
  if (found == models.end()) throw std::invalid_argument("no model is called " + std::string(name));
  return found->second;
}

}  // namespace opprof::arrays
