// Transforms, linear filters and distances.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "adapters/compiled/costs/models.h"
#include "costs/flops.h"

namespace opprof::compiled {
namespace {

// Reads and writes every operand whole, and gives the number of outputs. Negative if that is not known.
double tally_operands(const OpCall& call, Tally& tally) {
  // The signal comes first, so that the row is named for its dtype.
  if (PyObject* const signal = call.argument("x")) {
    if (const auto array = arrays::as_array(signal)) tally.note(*array);
  }
  tally.read_inputs(call);
  PyObject* const out = call.argument("out");
  if (out != nullptr) {
    tally.write(out);
    return elements_of(out);
  }
  tally.write_outputs(call);
  return elements_of(call.result == Py_None ? call.argument("x")
                                            : *arrays::Items::of_tuple_or_one(call.result).begin());
}

// Any negative factor makes the count unknown.
void set_flops(Tally& tally, double outputs, double for_each_output) {
  if (outputs >= 0 && for_each_output >= 0) tally.set_flops(std::round(outputs * for_each_output));
}

// Lengths are those of the real signal, which is the result if `kToReal`.
template <bool kToReal>
void transform(const OpCall& call, Tally& tally) {
  tally_operands(call, tally);
  PyObject* const signal = kToReal ? call.result : call.argument("x");
  const auto array = arrays::as_array(signal != nullptr ? signal : Py_None);
  PyObject* axes = call.argument("axes");
  // Only a list, a tuple or a range can be read again without running the user's code.
  const python::Ref listed(axes != nullptr && PyRange_Check(axes) ? PySequence_List(axes) : nullptr);
  if (listed) axes = listed.get();
  if (!array || (axes != nullptr && !arrays::is_sequence(axes))) return;
  auto points = static_cast<double>(axes == nullptr ? array->elements() : 1);
  for (PyObject* axis : axes != nullptr ? arrays::Items(axes) : arrays::Items(nullptr, 0)) {
    if (!arrays::integer_of(axis)) return;
    points *= static_cast<double>(Dims(signal)[arrays::integer_of(axis).value_or(0)]);
  }
  if (points == 0) return;
  set_flops(tally, static_cast<double>(array->elements()) / points,
            flops::fft(points, array->descr->kind != 'c'));
}

void fixed_filter(const OpCall& call, Tally& tally) {
  set_flops(tally, tally_operands(call, tally), call.spec.flops_per_element);
}

// With `up`, the weights are that many filters, of which each output uses one.
void weighted_filter(const OpCall& call, Tally& tally) {
  const auto phases = static_cast<double>(std::max<int64_t>(1, integer_argument(call, "up", 1)));
  set_flops(tally, tally_operands(call, tally),
            call.spec.flops_per_element * elements_of(call.argument("weights")) / phases);
}

// ndimage's filter in several dimensions skips the weights that are zero.
void footprint_filter(const OpCall& call, Tally& tally) {
  const double outputs = tally_operands(call, tally);
  PyObject* const argument = call.argument("weights");
  const auto weights = argument != nullptr ? arrays::as_array(argument) : std::nullopt;
  if (!weights || !weights->is_dense || weights->descr->type != 'd' || weights->descr->byte_order != '=')
    return;
  double used = 0;
  for (int64_t at = 0; at < weights->elements(); ++at) {
    double weight = 0;
    std::memcpy(&weight, weights->data() + (at * sizeof(weight)), sizeof(weight));
    used += std::abs(weight) > DBL_EPSILON ? 1 : 0;
  }
  set_flops(tally, outputs, 2 * used);
}

// The transposed direct form, with both lists of coefficients padded to one length.
void recursive_filter(const OpCall& call, Tally& tally) {
  const double length = std::max(elements_of(call.argument("b")), elements_of(call.argument("a")));
  set_flops(tally, tally_operands(call, tally), (4 * length) - 3);
}

// `flops_per_element` is for each coordinate of each pair. A weight adds one.
void distances(const OpCall& call, Tally& tally) {
  tally.allow_mixed_orders();
  const double pairs = tally_operands(call, tally);
  const Dims points(call.argument("x"));
  if (call.spec.flops_per_element < 0 || points.rank() != 2) return;
  const double for_each_coordinate = call.spec.flops_per_element + (call.argument("w") != nullptr ? 1 : 0);
  set_flops(tally, pairs, for_each_coordinate * static_cast<double>(points[1]));
}

}  // namespace

void add_signal_models() {
  arrays::add_model("transform", transform<false>);
  arrays::add_model("transform_to_real", transform<true>);
  arrays::add_model("fixed_filter", fixed_filter);
  arrays::add_model("weighted_filter", weighted_filter);
  arrays::add_model("footprint_filter", footprint_filter);
  arrays::add_model("recursive_filter", recursive_filter);
  arrays::add_model("distances", distances);
}

}  // namespace opprof::compiled
