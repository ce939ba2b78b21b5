#include "cache_model/setup.h"

#include <mutex>
#include <optional>

#include "base/json_writer.h"
#include "core/session.h"

namespace opprof::cache {
namespace {

struct Setup {
  std::mutex mutex;
  std::string wanted;
  uint32_t epoch = 0;
  std::optional<Geometry> in_force;
  std::string no_counters;
};

std::string section();

Setup& setup() {
  static Setup* const made = [] {
    auto* const fresh = new Setup;
    system::lock_during_forks<Setup>(fresh->mutex);
    Session::instance().add_section("cache", [](Snapshot&) { return section(); });
    return fresh;
  }();
  return *made;
}

void write_level(JsonWriter& json, const char* size_key, const Geometry::Level& level) {
  json.object([&] {
    json.key(size_key).value(level.size);
    json.key("ways").value(level.ways);
    const char* const given_by = level.source == Source::kUser ? "user" : "machine";
    json.key("source").value(level.source == Source::kAssumed ? "assumed" : given_by);
  });
}

std::string section() {
  Setup& set = setup();
  const std::scoped_lock lock(set.mutex);
  if (!set.in_force || set.epoch != Session::instance().epoch()) return "";
  const Geometry& geometry = *set.in_force;
  JsonWriter json;
  json.object([&] {
    json.key("line_bytes").value(geometry.line_bytes);
    json.key("page_bytes").value(geometry.page_bytes);
    json.key("levels").array([&] {
      for (const Geometry::Level& cache : geometry.caches) write_level(json, "size_bytes", cache);
    });
    write_level(json.key("tlb"), "entries", geometry.tlb);
    if (!set.no_counters.empty()) json.key("no_counters").value(set.no_counters);
  });
  return json.take();
}

}  // namespace

void set_geometry(const std::string& text) {
  if (!text.empty()) changed(machine_geometry(), text);
  const std::scoped_lock lock(setup().mutex);
  setup().wanted = text;
}

Geometry geometry_in_force() {
  Setup& set = setup();
  const std::scoped_lock lock(set.mutex);
  if (const uint32_t epoch = Session::instance().epoch(); !set.in_force || set.epoch != epoch) {
    set.in_force = changed(machine_geometry(), set.wanted);
    set.epoch = epoch;
    set.no_counters.clear();
  }
  return *set.in_force;
}

void note_no_counters(const std::string& cause) {
  const std::scoped_lock lock(setup().mutex);
  setup().no_counters = cause;
}

}  // namespace opprof::cache
