// The section "memory" of the profile file.
#include <array>

#include "base/json_writer.h"
#include "memory/log.h"

namespace opprof {
namespace {

// By MemoryKind.
constexpr std::array kKindNames{
    "",          "other",     "activations", "temporaries", "saved activations", "optimiser state",
    "gradients", "parameters"};

void write_blocks(JsonWriter& json, const std::string& name, const MemoryUsage::Blocks& blocks) {
  json.key(name + "_bytes").value(blocks.bytes);
  json.key(name + "_blocks").value(blocks.count);
}

void write_series(JsonWriter& json, const LiveBytesSeries& series) {
  json.key("step_ns").value(series.step_ns());
  json.key("steps").array([&] {
    for (const LiveBytesSeries::Step& step : series.steps())
      json.value(std::pair(step.most_bytes, step.last_bytes));
  });
}

void write_buffer(JsonWriter& json, const PlacedTensors::Buffer& buffer) {
  json.key("name").value(buffer.name);
  json.key("size_bytes").value_if(buffer.bytes >= 0, buffer.bytes);
  json.key("tensors").array([&] {
    for (const PlacedTensors::Tensor& tensor : buffer.tensors) {
      json.array([&] {
        json.value(tensor.name);
        json.value(tensor.offset);
        json.value(tensor.bytes);
      });
    }
  });
}

}  // namespace

// The session is asked for names with no lock held: a fork takes the two locks in either order.
std::string MemoryLog::section() {
  uint32_t epoch = 0;
  bool is_cut_short = false;
  std::map<DeviceId, MemoryUsage::Summary> devices;
  std::vector<PlacedTensors::Buffer> buffers;
  {
    const std::scoped_lock lock(mutex_);
    epoch = used_in_.get();
    if (epoch != session_.epoch()) return "";
    for (const auto& [device, usage] : contents_.devices) devices.emplace(device, usage.summary());
    buffers = contents_.placed.buffers();
    is_cut_short = contents_.has_run_out || contents_.placed.is_cut_short();
  }
  if (devices.empty() && buffers.empty()) return "";

  JsonWriter json;
  const auto write_site = [&](const MemoryUsage::Site& site) {
    if (site.key.op != 0) json.key("op").value(session_.op_name(site.key.op).name);
    session_.saved_stack(site.key.stack, epoch).write(json);
    if (site.key.scope != 0) json.key("scope").value(session_.scope_path(site.key.scope, epoch));
    if (site.key.kind != MemoryKind::kUnknown)
      json.key("kind").value(kKindNames.at(static_cast<size_t>(site.key.kind)));
    if (site.earlier_bytes != 0) json.key("earlier_bytes").value(site.earlier_bytes);
    write_blocks(json, "allocated", site.allocated);
    write_blocks(json, "at_peak", site.at_peak);
    write_blocks(json, "at_end", site.live);
  };
  const auto write_usage = [&](DeviceId device, const MemoryUsage::Summary& usage) {
    json.key("device").value(session_.device_name(device));
    json.key("peak_bytes").value(usage.peak_bytes);
    json.key("peak_at_ns").value(usage.peak_at_ns);
    write_series(json, usage.series);
    json.key("sites").array([&] {
      for (const MemoryUsage::Site& site : usage.sites) json.object([&] { write_site(site); });
    });
  };
  json.object([&] {
    if (is_cut_short) json.key("cut_short").value(true);
    json.key("devices").array([&] {
      for (const auto& entry : devices) json.object([&] { write_usage(entry.first, entry.second); });
    });
    json.key("buffers").array([&] {
      for (const PlacedTensors::Buffer& buffer : buffers) json.object([&] { write_buffer(json, buffer); });
    });
  });
  return json.take();
}

}  // namespace opprof
