// The session as a program without Python controls it: by variables, by calls, and at exit.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "api/boundary.h"
#include "cache_model/setup.h"
#include "core/file/profile_file.h"
#include "core/profiler_time.h"
#include "platform/system.h"
#include "settings/flags.h"
#include "settings/output_path.h"

namespace opprof::api {
namespace {

void warn(const std::string& message) { std::fputs(("opprof: " + message + "\n").c_str(), stderr); }

// The `output` flag, fixed to the folder that was current when it was set.
class OutputFile {
 public:
  // Throws with advice.
  explicit OutputFile(std::string pattern) : pattern_(std::move(pattern)) {
    if (const settings::Output now = output(); now.is_folder()) {
      std::error_code error;
      std::filesystem::create_directories(now.filled(), error);
      if (error) throw std::invalid_argument("that folder cannot be made: " + error.message());
    } else if (!settings::has_extension(pattern_, ".json") ||
               settings::has_extension(pattern_, ".trace.json")) {
      throw std::invalid_argument("give a folder or a plain .json file, which 'opprof report' can convert");
    }
  }

  // Keeps child processes from saving to this file.
  void claim() {
    claims_ = settings::with_claim(settings::variable(settings::kClaimsVariable), path());
    // NOLINTNEXTLINE(concurrency-mt-unsafe): only when an output is set
    setenv(settings::kClaimsVariable, claims_.c_str(), 1);
  }

  void save(Snapshot snapshot) const {
    const settings::JobRank job = settings::launcher_rank();
    snapshot.rank = job.rank;
    snapshot.world_size = job.world_size;
    save_profile(snapshot, path());
  }

 private:
  settings::Output output() const {
    const settings::JobRank job = settings::launcher_rank();
    return {pattern_, current_folder_, system::process_id(), job, job.has_peers()};
  }

  // A forked child knows its parent's claim even if the program has cleared the variables.
  std::string path() const {
    return output().path(claims_ + " " + settings::variable(settings::kClaimsVariable));
  }

  std::string pattern_;
  std::string current_folder_ = std::filesystem::current_path();
  std::string claims_;
};

struct AtExit {
  std::mutex mutex;
  std::optional<OutputFile> output;
  bool reports = false;
  int64_t process_id = system::process_id();
};

// Never destroyed: it is needed at exit.
AtExit& at_exit() {
  static auto* const plan = new AtExit;
  return *plan;
}

void print_top_ops(const Snapshot& snapshot) {
  std::map<std::string, std::pair<int64_t, int64_t>> sums;
  for (const SavedRecord& record : snapshot.records) {
    auto& [time_ns, calls] = sums[record.op.name];
    time_ns += record.totals.self_ns.get();
    calls += record.totals.calls.get();
  }
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> ops(sums.begin(), sums.end());
  std::sort(ops.begin(), ops.end(),
            [](const auto& left, const auto& right) { return left.second > right.second; });
  ops.resize(std::min<size_t>(ops.size(), 20));
  std::fprintf(stderr, "%14s %12s  %s\n", "Time (ns)", "Count", "Name");
  for (auto& [name, sum] : ops) {
    std::replace_if(
        name.begin(), name.end(), [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
    std::fprintf(stderr, "%14s %12s  %s\n", std::to_string(sum.first).c_str(),
                 std::to_string(sum.second).c_str(), name.c_str());
  }
  warn("for the whole table, set PROFILER_OUTPUT=run.json and then run 'opprof report run.json'.");
}

void finish() {
  Session& session = Session::instance();
  // Python reports for itself.
  if (session.embedder() != nullptr || session.epoch() == 0) return;
  try {
    session.stop();
    const AtExit& plan = at_exit();
    const Snapshot snapshot = session.snapshot();
    const bool is_forked = plan.process_id != system::process_id();
    if (plan.output && (!is_forked || !snapshot.records.empty())) plan.output->save(snapshot);
    if (!plan.output && plan.reports && !is_forked) print_top_ops(snapshot);
  } catch (const std::exception& error) {
    warn(std::string("the profile was not saved: ") + error.what() + ".");
  }
}

// False if there is no such flag.
bool set_flag(const std::string& name, const std::string& value) {
  Session& session = Session::instance();
  const std::optional<int> number = settings::parse_flag(name, value);
  if (number && set_option(session.options(), name, *number)) return true;
  if (name == "cache_geometry") {
    cache::set_geometry(value);
    return true;
  }
  AtExit& plan = at_exit();
  const std::scoped_lock lock(plan.mutex);
  if (name == "output") {
    value.empty() ? plan.output.reset() : plan.output.emplace(OutputFile(value)).claim();
  } else if (name == "enable") {
    plan.reports = number == 1;
    if (!plan.reports) session.stop();
    if (plan.reports && session.is_stopped()) session.start();
  }
  return name == "output" || name == "enable";
}

// Empty, or what is wrong. `spelled` is the flag as the user wrote it.
std::string try_flag(const std::string& name, const std::string& value, const std::string& spelled) {
  try {
    return set_flag(name, value) ? "" : "there is no flag called \"" + name + "\".";
  } catch (const std::exception& advice) {
    return spelled + " is \"" + value + "\"; " + advice.what() + ".";
  }
}

// False if it is bad. The lower-case form is Jittor's.
bool read_variable(const std::string& name) {
  std::string upper = "PROFILER_" + name;
  for (char& letter : upper)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter + 'A' - 'a') : letter;
  for (const std::string& variable : {upper, "profiler_" + name}) {
    const std::string value = settings::variable(variable);
    if (value.empty()) continue;
    const std::string error = try_flag(name, value, variable);
    if (!error.empty()) warn(error + " The program runs without the profiler.");
    return error.empty();
  }
  return true;
}

void initialise() {
  if (Session::instance().embedder() != nullptr) return;
  at_exit();
  std::atexit(finish);
  const auto reads = [](const Option& option) { return read_variable(option.name); };
  const bool are_good = std::all_of(kOptions.begin(), kOptions.end(), reads) &&
                        read_variable("cache_geometry") && read_variable("output");
  if (are_good) read_variable("enable");
}

const char* as_result(std::string error) {
  thread_local std::string last;
  last = std::move(error);
  return last.empty() ? nullptr : last.c_str();
}

}  // namespace
}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

int opprof_api_version() { return OPPROF_API_VERSION; }

void opprof_init() {
  static std::once_flag once;
  guarded([] { std::call_once(once, initialise); });
}

const char* opprof_set_flag(const char* name, const char* value) {
  opprof_init();
  return guarded(
      [&] { return as_result(try_flag(text_of(name), value != nullptr ? value : "", text_of(name))); });
}

void opprof_start() {
  opprof_init();
  guarded([] { Session::instance().start(); });
}

void opprof_stop() {
  guarded([] { Session::instance().stop(); });
}

void opprof_pause() {
  guarded([] { ThreadState::current().pause(); });
}

void opprof_resume() {
  guarded([] { ThreadState::current().resume(); });
}

int opprof_is_recording() { return session_if_recording() != nullptr ? 1 : 0; }

uint32_t opprof_epoch() { return Session::instance().epoch(); }

unsigned opprof_wants() {
  const Options& options = Session::instance().options();
  const auto bit_if = [](bool condition, unsigned bit) { return condition ? bit : 0U; };
  return bit_if(options.wants_extra_runs(), OPPROF_WANTS_EXTRA_RUNS) |
         bit_if(options.record_shape.get(), OPPROF_WANTS_SHAPE) |
         bit_if(options.record_cache.get(), OPPROF_WANTS_CACHE) |
         bit_if(options.record_memory.get(), OPPROF_WANTS_MEMORY) |
         bit_if(options.record_timeline.get(), OPPROF_WANTS_TIMELINE) |
         bit_if(options.sync.get(), OPPROF_WANTS_SYNC);
}

const char* opprof_save(const char* path) {
  try {
    std::unique_lock lock(at_exit().mutex);
    const std::optional<OutputFile> output = path != nullptr ? OutputFile(path) : at_exit().output;
    lock.unlock();
    const ProfilerTime profiler_time(ThreadState::current());
    if (output) output->save(Session::instance().snapshot());
    return nullptr;
  } catch (const std::exception& error) {
    return as_result(std::string("the profile was not saved: ") + error.what() + ".");
  }
}

void opprof_note(const char* text) {
  guarded([&] { Session::instance().add_note(text_of(text)); });
}

int64_t opprof_now_ns() { return Session::instance().clock().now_ns(); }

int64_t opprof_spare_bytes() {
  const std::optional<uint64_t> bytes = guarded([] { return system::available_memory_bytes(); });
  return bytes ? static_cast<int64_t>(*bytes / 2) : OPPROF_UNKNOWN;
}
