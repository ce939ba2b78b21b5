#include "core/file/profile_file.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "platform/system.h"

namespace opprof {
namespace {

constexpr int kFormatVersion = 1;
// A section with a name that begins so is a key of `meta`.
constexpr std::string_view kInMeta = "meta.";

const char* name_of(NoRerunReason once) {
  switch (once) {
    case NoRerunReason::kRandom: return "random";
    case NoRerunReason::kUnsafe: return "unsafe";
    case NoRerunReason::kOperands: return "operands";
    case NoRerunReason::kOverlap: return "overlap";
    case NoRerunReason::kScratch: return "scratch";
    case NoRerunReason::kRaised: return "raised";
    case NoRerunReason::kCapture: return "capture";
    case NoRerunReason::kNo: break;
  }
  return "";
}

void write_key(JsonWriter& json, const SavedRecord& record) {
  const Key& key = record.key;
  json.key("name").value(record.op.name);
  json.key("category").value_if(!record.op.category.empty(), record.op.category);
  if (!record.op.library.empty()) json.key("library").value(record.op.library);
  json.key("dtypes").value_if(!record.dtypes.empty(), record.dtypes);
  json.key("layout").value_if(key.has(Key::kContiguous) || key.has(Key::kStrided),
                              key.has(Key::kStrided) ? "strided" : "contiguous");
  json.key("device").value(record.device);
  record.stack.write(json);
  json.key("scope").value(record.scope);
  json.key("thread").value(record.thread);
  json.key("size_class").value_if(key.size_bits > 0, key.size_bits - 1);
  if (record.shape) json.key("shape").value(*record.shape);
  if (record.shape_kind != nullptr) json.key("shape_kind").value(record.shape_kind);
  if (key.has(Key::kRelay)) json.key("relay").value(true);
  if (key.once != NoRerunReason::kNo) json.key("once").value(name_of(key.once));
  if (record.labels.empty()) return;
  json.key("labels").object([&] {
    for (const auto& [name, value] : record.labels) json.key(name).value(value);
  });
}

void write_statistics(JsonWriter& json, const SavedRecord& record) {
  const Totals& totals = record.totals;
  json.key("calls").value(totals.calls.get());
  json.key("runs").value(record.moments.runs.get());
  json.key("warm_calls").value(totals.warm_calls.get());
  json.key("total_ns").value(totals.total_ns.get());
  json.key("self_ns").value(totals.self_ns.get());
  json.key("program_ns").value(totals.program_ns.get());
  const bool has_runs = record.moments.runs.get() > 0;
  json.key("first_ns").value_if(has_runs, totals.first_ns.get());
  json.key("first_at_ns").value_if(has_runs, totals.first_at_ns.get());
  json.key("min_ns").value_if(has_runs, record.moments.min_ns.get());
  json.key("max_ns").value_if(has_runs, record.moments.max_ns.get());
  json.key("run_sum_ns").value(record.moments.sum_ns.get());
  json.key("run_sum_squares").value(record.moments.sum_squares.get());
  json.key("histogram").value(record.buckets);
  json.key("bytes_in").value_if(record.key.has(Key::kHasBytesIn), totals.bytes_in.get());
  json.key("bytes_out").value_if(record.key.has(Key::kHasBytesOut), totals.bytes_out.get());
  json.key("flops").value_if(record.key.has(Key::kHasFlops), totals.flops.get());
  json.key("counters").object([&] {
    std::map<std::string, int64_t> counters = record.counters;
    for (const auto& [name, count] :
         {std::pair{"failed_calls", &totals.failed_calls}, std::pair{"gil_calls", &totals.gil_calls},
          std::pair{"gil_ns", &totals.gil_ns}, std::pair{"host_ns", &totals.host_ns},
          std::pair{"compile_ns", &totals.compile_ns},
          std::pair{"launch_bound_calls", &totals.launch_bound_calls},
          std::pair{"launch_bound_ns", &totals.launch_bound_ns}}) {
      if (count->get() != 0) counters[name] += count->get();
    }
    for (const auto& [name, sum] : counters) json.key(name).value(sum);
  });
}

void write_flags(JsonWriter& json, const Options& options) {
  for (const Option& option : kOptions) {
    const int value = option.get(options);
    json.key(option.name);
    if (option.kind == Option::Kind::kGpuTimer) {
      json.value(kGpuTimerNames.at(static_cast<size_t>(value)));
    } else {
      value == Options::kAutoRerun ? json.value("auto") : json.value(value);
    }
  }
}

void write_session(JsonWriter& json, const Snapshot& snapshot) {
  json.key("wall_ns").value(snapshot.wall_ns);
  json.key("clock_cost_ns").value(snapshot.clock_cost_ns);
  for (const ThreadSummary& thread : snapshot.threads) {
    if (thread.os_id != snapshot.starter_os_id) continue;
    json.key("thread").value(thread.id);
    break;
  }
  json.key("lost").array([&] {
    if ((snapshot.lost & kLostShape) != 0) json.value("shape");
    if ((snapshot.lost & kLostStack) != 0) json.value("stack");
    if ((snapshot.lost & kLostScope) != 0) json.value("scope");
    if ((snapshot.lost & kLostLabels) != 0) json.value("labels");
  });
}

template <class Item, class WriteFields>
void write_objects(JsonWriter& json, const std::vector<Item>& items, const WriteFields& write_fields) {
  json.array([&] {
    for (const Item& item : items) json.object([&] { write_fields(item); });
  });
}

void write_tables(JsonWriter& json, const Snapshot& snapshot) {
  write_objects(json.key("threads"), snapshot.threads, [&](const ThreadSummary& thread) {
    json.key("id").value(thread.id);
    json.key("name").value_if(!thread.name.empty(), thread.name);
    json.key("os_id").value_if(thread.os_id != 0, thread.os_id);
    json.key("count").value(thread.count);
    json.key("wall_ns").value_if(thread.has_records, thread.wall_ns);
    json.key("extra_ns").value(std::max<int64_t>(0, thread.extra_ns));
    if (thread.import_ns > 0) json.key("import_ns").value(thread.import_ns);
  });
  write_objects(json.key("frames"), snapshot.frames, [&](const Frame& frame) {
    json.key("file").value(frame.file);
    json.key("line").value(frame.line);
    json.key("function").value(frame.function);
    if (!frame.package_path.empty()) json.key("package_path").value(frame.package_path);
  });
  write_objects(json.key("peek"), snapshot.peeks, [&](const SavedPeek& saved) {
    json.key("device").value(saved.device);
    json.key("size_class").value(saved.size_class);
    json.key("copy_bytes").value(saved.peek.copy_bytes);
    json.key("bytes_per_second").value(saved.peek.bytes_per_second);
  });
  write_objects(json.key("records"), snapshot.records, [&](const SavedRecord& record) {
    write_key(json, record);
    write_statistics(json, record);
  });
}

void write_timeline(JsonWriter& json, const Snapshot& snapshot) {
  json.key("began_at_unix_ns").value(snapshot.began_at_unix_ns);
  json.key("dropped").value(snapshot.dropped_events);
  write_objects(json.key("tracks"), snapshot.tracks, [&](const SavedTrack& track) {
    json.key("thread").value(track.owner.thread);
    json.key("os_id").value(track.owner.os_id);
    json.key("device").value(track.device);
    json.key("stream").value_if(track.owner.device != kHostDevice,
                                reinterpret_cast<uintptr_t>(track.owner.stream));
    json.key("records").value(track.records);
    json.key("start_ns").value(track.start_ns);
    json.key("duration_ns").value(track.duration_ns);
  });
}

void write_meta(JsonWriter& json, const Snapshot& snapshot) {
  json.key("producer").value("opprof " OPPROF_VERSION);
  json.key("host").value(system::host_name());
  json.key("began_at_unix_ns").value_if(snapshot.began_at_unix_ns != 0, snapshot.began_at_unix_ns);
  json.key("pid").value(system::process_id());
  if (snapshot.rank) json.key("rank").value(*snapshot.rank);
  if (snapshot.world_size) json.key("world_size").value(*snapshot.world_size);
  for (const auto& [name, section] : snapshot.sections) {
    if (starts_with(name, kInMeta)) json.key(name.substr(kInMeta.size())).raw(section);
  }
}

}  // namespace

std::string to_json(const Snapshot& snapshot) {
  JsonWriter json;
  json.object([&] {
    json.key("format").value("opprof");
    json.key("version").value(kFormatVersion);
    json.key("meta").object([&] { write_meta(json, snapshot); });
    json.key("flags").object([&] { write_flags(json, snapshot.options); });
    json.key("session").object([&] { write_session(json, snapshot); });
    json.key("notes").array([&] {
      for (const std::string& note : snapshot.notes) json.value(note);
      if ((snapshot.lost & kLostCalls) != 0) json.value("Memory ran out, so some calls are missing.");
      if ((snapshot.lost & kLostNames) != 0) {
        json.value(
            "There were too many different op names, so later ones are summed as \"(other ops)\". Keep "
            "numbers that change, such as a step's, out of names.");
      }
      if (snapshot.dropped_events > 0) {
        json.value("The timeline was full, so " + std::to_string(snapshot.dropped_events) +
                   " later calls are missing from it. The table counts them all.");
      }
    });
    write_tables(json, snapshot);
    if (!snapshot.tracks.empty()) json.key("timeline").object([&] { write_timeline(json, snapshot); });
    for (const auto& [name, section] : snapshot.sections) {
      if (!starts_with(name, kInMeta)) json.key(name).raw(section);
    }
  });
  return json.take();
}

void save_profile(const Snapshot& snapshot, const std::string& path) {
  system::write_atomically(path, to_json(snapshot));
}

}  // namespace opprof
