// A copy of a session's records with every id resolved, which no thread changes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/info.h"
#include "core/key.h"
#include "core/options.h"
#include "core/peek.h"
#include "core/symbols.h"

namespace opprof {

constexpr int kEndedThreadsId = 0;

// The details that new records give up, in order, once there are too many.
// Whole calls are lost only when memory runs out.
enum Lost : uint8_t { kLostShape = 1, kLostStack = 2, kLostScope = 4, kLostCalls = 8 };

struct ThreadSummary {
  int id = kEndedThreadsId;
  int64_t os_id = 0;
  int64_t count = 0;
  int64_t wall_ns = 0;
  int64_t extra_ns = 0;
  std::string name;
};

struct SavedRecord {
  Key key;
  int thread = 0;
  OpName op;
  std::string device;
  std::vector<std::string> dtypes;
  std::vector<uint32_t> stack;  // positions in Snapshot::frames, innermost first
  std::vector<std::string> scope;
  std::optional<std::vector<int64_t>> shape;
  bool shape_is_mnk = false;
  Totals totals;
  Moments moments;
  Histogram::Buckets buckets;
};

struct SavedPeek {
  std::string device;
  int size_class;
  Peek peek;
};

struct Snapshot {
  Options options;
  int64_t wall_ns = 0;
  int64_t clock_cost_ns = 0;
  unsigned lost = 0;
  std::vector<std::string> notes;
  std::vector<ThreadSummary> threads;
  std::vector<Frame> frames;
  std::vector<SavedRecord> records;  // in order of first use
  std::vector<SavedPeek> peeks;
};

}  // namespace opprof
