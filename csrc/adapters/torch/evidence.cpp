#include "evidence.h"

#include <span>

namespace opprof::pytorch {
namespace {

template <class Visit>
void for_each_single_tensor(const opprof_aten_value* values, size_t count, const Visit& visit) {
  for (const opprof_aten_value& value : std::span(values, count)) {
    if (value.kind == OPPROF_ATEN_TENSOR) visit(*value.tensors);
  }
}

template <class Writer>
void write_tensor(const opprof_aten_tensor& tensor, Writer& writer) {
  writer.array({"bifc"[tensor.items], tensor.item_bytes}, tensor.dims,
               tensor.is_contiguous ? nullptr : tensor.strides, tensor.rank);
}

// A float changes from call to call, as a learning rate does, so its value is left out unless asked for.
template <class Writer>
void write_value(const opprof_aten_value& value, bool with_float, Writer& writer) {
  constexpr uint32_t kMostItems = 6;
  if (value.kind == OPPROF_ATEN_TENSOR) {
    write_tensor(*value.tensors, writer);
  } else if (value.kind == OPPROF_ATEN_FLOAT && !with_float) {
    writer.word("float");
  } else if (value.kind == OPPROF_ATEN_BOOL || value.kind == OPPROF_ATEN_INT ||
             value.kind == OPPROF_ATEN_FLOAT) {
    writer.number(value.number);
  } else if (value.count == 0 || value.count > kMostItems) {
    writer.word("_");
  } else {
    writer.word("(");
    for (uint32_t at = 0; at < value.count; ++at) {
      if (value.kind == OPPROF_ATEN_INTS) {
        writer.number(static_cast<double>(value.ints[at]));
      } else {
        write_tensor(value.tensors[at], writer);
      }
    }
    writer.word(")");
  }
}

// The arguments may have been freed by now, so only the result is read.
bool gives_subnormals(const Operands& operands) {
  const opprof_aten_call& call = operands.call();
  if (operands.form() != Form::kPlain || operands.gpu() || call.result_count == 0) return false;
  const opprof_aten_value& result = call.results[0];
  return result.kind == OPPROF_ATEN_TENSOR && result.tensors->items == OPPROF_ATEN_FLOATS &&
         evidence::has_subnormals(*result.tensors);
}

}  // namespace

void Evidence::add_to(opprof_work& work, const OpSpec& spec, const Operands& operands, uint32_t line) {
  may_differ_ = false;
  if (work.bytes_in + work.bytes_out < evidence::kLeastCallBytes) return;
  const opprof_aten_call& call = operands.call();
  const auto adds = [this](const char* name, int64_t amount) { add(name, amount); };
  const auto walks = [this](const opprof_aten_tensor& tensor) { walked_.push_back(tensor); };
  counts_.clear();
  walked_.clear();
  if (spec.work == OPPROF_ATEN_REDUCTION) for_each_single_tensor(call.arguments, 1, walks);
  if (spec.work == OPPROF_ATEN_ELEMENTWISE) {
    for_each_single_tensor(call.arguments, call.argument_count, walks);
    for_each_single_tensor(call.results, call.result_count, walks);
  }
  evidence::note_walk(walked_.data(), walked_.size(), adds);
  if (spec.is_power && call.arguments[1].kind != OPPROF_ATEN_TENSOR) {
    evidence::note_exponent(call.arguments[1].number, adds);
  }
  const int64_t bytes = work.bytes_in + work.bytes_out;
  if (bytes >= evidence::kLeastSampledBytes && work.flops > 0 && gives_subnormals(operands)) {
    add("subnormal_calls", 1);
  }
  if (line != 0) {
    // Each session numbers its lines anew.
    add_operands(spec, call, evidence::site_of((uint64_t{opprof_epoch()} << 32U) + line, spec.op, bytes));
    add_marks(operands);
    follow_results(spec, call, line);
  }
  work.counts = counts_.data();
  work.count_size = counts_.size();
}

void Evidence::add_transfer(opprof_work& work, bool to_host) {
  counts_.clear();
  add(to_host ? "to_host_bytes" : "to_device_bytes", std::max<int64_t>(work.bytes_in, 0));
  work.counts = counts_.data();
  work.count_size = counts_.size();
}

void Evidence::add_operands(const OpSpec& spec, const opprof_aten_call& call, uint64_t site) {
  constexpr size_t kMostArguments = 5;
  const auto describe = [&](auto& writer) {
    for (const auto& value : std::span(call.arguments, std::min(call.argument_count, kMostArguments))) {
      write_value(value, spec.is_power, writer);
    }
    writer.word("->");
    write_value(call.result_count > 0 ? call.results[0] : opprof_aten_value{}, false, writer);
  };
  const auto define = [](const std::string& name) { return opprof_define_counter(name.c_str()); };
  if (const opprof_counter counter = operand_counters_.counter_of(site, describe, define)) {
    counts_.push_back({counter, 1});
  }
}

void Evidence::add_marks(const Operands& operands) {
  const c10::DispatchKeySet excluded = c10::impl::tls_local_dispatch_key_set().excluded_;
  const auto autocast = operands.gpu() ? c10::DispatchKey::AutocastCUDA : c10::DispatchKey::AutocastCPU;
  if (operands.has_subclass()) count(evidence::kForeignOperands, 1);
  if (operands.has_gradients()) count(evidence::kOperandsWithGradients, 1);
  if (!excluded.has(autocast)) count(evidence::kOperandsUnderAutocast, 1);
}

void Evidence::follow_results(const OpSpec& spec, const opprof_aten_call& call, uint32_t line) {
  const auto adds = [this](const char* name, int64_t amount) { add(name, amount); };
  const evidence::Place place{line, -1};
  for_each_single_tensor(call.arguments, call.argument_count, [&](const opprof_aten_tensor& tensor) {
    results_.note_read(tensor.address, place, adds);
  });
  if (!spec.written.empty()) return;
  for_each_single_tensor(call.results, call.result_count, [&](const opprof_aten_tensor& tensor) {
    results_.note_new(tensor.address, tensor.elements * tensor.item_bytes, place, adds);
  });
}

void Evidence::add(const char* name, int64_t amount) {
  count(name, amount);
  may_differ_ = true;
}

void Evidence::count(const char* name, int64_t amount) {
  opprof_counter& counter = counters_[name];
  if (counter == 0) counter = opprof_define_counter(name);
  counts_.push_back({counter, amount});
}

}  // namespace opprof::pytorch
