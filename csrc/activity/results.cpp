#include "activity/results.h"

#include "core/session.h"

namespace opprof::activity {
namespace {

struct Count {
  const char* key;
  int64_t Results::* member;
  const char* before;  // the words around the number in a note
  const char* after;
};

constexpr std::array<Count, 6> kCounts{{
    {"dropped", &Results::dropped, "CUPTI dropped ", ", so some GPU time is missing."},
    {"unknown", &Results::unknown, "opprof skipped ", " of CUPTI's that it could not read."},
    {"untimed", &Results::untimed, "CUPTI gave no usable time in ", ", so some GPU time is missing."},
    {"missing", &Results::missing, "CUPTI never delivered ", " of kernels, so some GPU time is missing."},
    {"without_launch", &Results::without_launch, "No launch was seen for ",
     " of GPU work. That work has rows of its own, with no line."},
    {"after_their_ops", &Results::after_their_ops, "CUPTI delivered ",
     " after the op was recorded. That work has rows of its own, and is missing from the op's time."},
}};

std::string records_text(int64_t count) {
  return std::to_string(count) + (count == 1 ? " record" : " records");
}

void write_place(JsonWriter& json, const Site& site, const std::string* work, const Snapshot& snapshot,
                 Session& session, uint32_t epoch) {
  const std::string op = site.is_op() ? session.op_name(site.key.op).name : "";
  json.key("name").value(work != nullptr ? *work : "the code before " + (site.is_op() ? op : "a launch"));
  if (work != nullptr && site.is_op()) json.key("op").value(op);
  if (const SavedStack stack = session.saved_stack(site.key.stack, epoch); !stack.frames.empty()) {
    const Frame& frame = snapshot.frames.at(stack.frames.front());
    json.key("source").value(frame.file + ":" + std::to_string(frame.line));
  }
  std::string scope;
  for (const std::string& name : session.scope_path(site.key.scope, epoch))
    scope.append(scope.empty() ? "" : "/").append(name);
  if (!scope.empty()) json.key("scope").value(scope);
}

}  // namespace

bool Results::has_problems() const {
  return std::any_of(kCounts.begin(), kCounts.end(),
                     [&](const Count& count) { return this->*count.member > 0; });
}

void Results::add_to(Snapshot& snapshot, Session& session, uint32_t epoch) {
  rows.add_to(snapshot, session, epoch);
  for (const Count& count : kCounts) {
    if (const int64_t records = this->*count.member; records > 0)
      snapshot.notes.push_back(count.before + records_text(records) + count.after);
  }
  if (gpus.empty() || !has_true_idle_time) return;
  JsonWriter json;
  int64_t late = 0;
  const auto write_site = [&](SiteId id, const std::string* work) {
    const Site& site = rows.site(id == KernelRows::kUnlisted ? KernelRows::kUnknownSite : id);
    write_place(json, site, work, snapshot, session, epoch);
  };
  json.array([&] {
    for (auto& numbered : gpus) {
      GpuTime& gpu = numbered.second;
      gpu.finish();
      late += gpu.late();
      json.object([&] {
        json.key("device").value("cuda:" + std::to_string(numbered.first));
        gpu.write(json, rows, write_site);
      });
    }
  });
  snapshot.sections["gpu_time"] = json.take();
  if (late > 0)
    snapshot.notes.push_back("CUPTI delivered " + records_text(late) +
                             " very late, so idle time may be too high.");
}

void Results::write_counts(JsonWriter& json) const {
  for (const Count& count : kCounts) json.key(count.key).value(this->*count.member);
}

}  // namespace opprof::activity
