// A copy of a session's records with every id resolved, which no thread changes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "core/options.h"
#include "core/peek.h"
#include "core/records/key.h"
#include "core/records/statistics.h"
#include "core/records/symbols.h"
#include "core/records/timeline.h"

namespace opprof {

constexpr int kEndedThreadsId = 0;

// The details that new records give up, in order, once there are too many.
// Whole calls are lost only when memory runs out.
enum Lost : uint8_t {
  kLostShape = 1,
  kLostStack = 2,
  kLostScope = 4,
  kLostCalls = 8,
  kLostLabels = 16,
  kLostNames = 32
};

struct ThreadSummary {
  int id = kEndedThreadsId;
  int64_t os_id = 0;
  int64_t count = 0;
  int64_t wall_ns = 0;
  int64_t extra_ns = 0;
  int64_t import_ns = 0;    // a part of extra_ns
  bool has_records = true;  // without any, its wall time must not lower the coverage
  std::string name{};
};

// Positions in Snapshot::frames.
struct SavedStack {
  std::vector<uint32_t> frames;  // the user's, innermost first
  std::optional<uint32_t> library_frame;

  // Adds the keys "stack" and "library_frame" to the open object.
  void write(JsonWriter& json) const {
    json.key("stack").value(frames);
    if (library_frame) json.key("library_frame").value(*library_frame);
  }
};

struct SavedRecord {
  const Record* original = nullptr;  // good only for comparing
  Key key;
  int thread = 0;
  OpName op;
  std::string device;
  std::vector<std::string> dtypes;
  SavedStack stack;
  std::vector<std::string> scope;
  std::map<std::string, std::string> labels;
  std::map<std::string, int64_t> counters;
  std::optional<std::vector<int64_t>> shape;
  const char* shape_kind = nullptr;
  Totals totals;
  Moments moments;
  Histogram::Buckets buckets;
};

struct SavedPeek {
  std::string device;
  int size_class;
  Peek peek;
};

struct SavedTrack {
  Track::Owner owner;
  std::string device;
  std::vector<uint32_t> records;  // positions in Snapshot::records
  std::vector<int64_t> start_ns;
  std::vector<int64_t> duration_ns;
};

struct Snapshot {
  Options options;
  int64_t wall_ns = 0;
  int64_t clock_cost_ns = 0;
  int64_t starter_os_id = 0;  // of the thread that called start()
  std::optional<int> rank;    // Python adds these two itself
  std::optional<int> world_size;
  unsigned lost = 0;
  std::vector<std::string> notes;
  std::vector<ThreadSummary> threads;
  std::vector<Frame> frames;
  std::vector<SavedRecord> records;  // in order of first use
  std::vector<SavedPeek> peeks;
  std::vector<SavedTrack> tracks;
  int64_t dropped_events = 0;
  int64_t began_at_unix_ns = 0;
  std::map<std::string, std::string> sections;  // as JSON
  // A section's writer may leave work here that needs the records. It runs with no lock held.
  std::vector<std::function<void(Snapshot&)>> last_steps;
};

}  // namespace opprof
