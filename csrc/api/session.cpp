// The session as a program without Python controls it: by variables, by calls, and at exit.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "api/boundary.h"
#include "api/output_path.h"
#include "cache_model/setup.h"
#include "core/file/profile_file.h"
#include "core/profiler_time.h"
#include "platform/system.h"

namespace opprof::api {
namespace {

struct Settings {
  std::mutex mutex;
  std::optional<OutputPath> output;
  bool reports_at_exit = false;
  int64_t process_id = system::process_id();
};

// Never destroyed: it is needed at exit.
Settings& settings() {
  static auto* const all = new Settings;
  return *all;
}

void warn(const std::string& message) { std::fputs(("opprof: " + message + "\n").c_str(), stderr); }

std::string plain(std::string text) {
  text.erase(0, text.find_first_not_of(" \t\r\n"));
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  for (char& letter : text)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
  return text;
}

// These throw the advice.
bool parse_switch(const std::string& text) {
  const std::string word = plain(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  throw std::invalid_argument("give 0 or 1");
}

int parse_number(const NumberOption& option, const std::string& text) {
  const std::string word = plain(text);
  const bool may_be_auto = option.member == &Options::rerun;
  if (may_be_auto && word == "auto") return Options::kAutoRerun;
  if (word.empty() || word.find_first_not_of("0123456789") != std::string::npos) {
    throw std::invalid_argument(std::string("give a whole number from 0 up") +
                                (may_be_auto ? ", or \"auto\"" : ""));
  }
  if (word.size() > 9 || std::stoi(word) > option.most) {
    throw std::invalid_argument("the most is " + std::to_string(option.most));
  }
  return std::stoi(word);
}

void check_is_json(const std::string& path) {
  const std::string name = plain(path);
  const auto ends_with = [&](const std::string& end) {
    return name.size() >= end.size() && name.substr(name.size() - end.size()) == end;
  };
  if (!ends_with(".json") || ends_with(".trace.json")) {
    throw std::invalid_argument("give a plain .json file, which 'opprof report' can convert");
  }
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
    const Settings& set = settings();
    const Snapshot snapshot = session.snapshot();
    const bool is_forked = set.process_id != system::process_id();
    if (set.output && (!is_forked || !snapshot.records.empty())) save_profile(snapshot, set.output->path());
    if (!set.output && set.reports_at_exit && !is_forked) print_top_ops(snapshot);
  } catch (const std::exception& error) {
    warn(std::string("the profile was not saved: ") + error.what() + ".");
  }
}

// False if there is no such flag.
bool set_flag(const std::string& name, const std::string& value) {
  Session& session = Session::instance();
  for (const NumberOption& option : kNumberOptions) {
    if (name == option.name) return set_option(session.options(), name, parse_number(option, value));
  }
  for (const SwitchOption& option : kSwitchOptions) {
    if (name == option.name) return set_option(session.options(), name, parse_switch(value) ? 1 : 0);
  }
  if (name == "cache_geometry") {
    cache::set_geometry(value);
    return true;
  }
  Settings& set = settings();
  const std::scoped_lock lock(set.mutex);
  if (name == "output") {
    if (!value.empty()) check_is_json(value);
    value.empty() ? set.output.reset() : set.output.emplace(value).claim();
  } else if (name == "enable") {
    set.reports_at_exit = parse_switch(value);
    if (!set.reports_at_exit) session.stop();
    if (set.reports_at_exit && session.is_stopped()) session.start();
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
    const char* const value = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value == nullptr || *value == '\0') continue;
    const std::string error = try_flag(name, value, variable);
    if (!error.empty()) warn(error + " The program runs without the profiler.");
    return error.empty();
  }
  return true;
}

void initialise() {
  if (Session::instance().embedder() != nullptr) return;
  settings();
  std::atexit(finish);
  const auto reads = [](const auto& option) { return read_variable(option.name); };
  const bool are_good = std::all_of(kNumberOptions.begin(), kNumberOptions.end(), reads) &&
                        std::all_of(kSwitchOptions.begin(), kSwitchOptions.end(), reads) &&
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
    if (path != nullptr) check_is_json(path);
    std::unique_lock lock(settings().mutex);
    const std::optional<OutputPath> output = path != nullptr ? OutputPath(path) : settings().output;
    lock.unlock();
    const ProfilerTime aside(ThreadState::current());
    if (output) save_profile(Session::instance().snapshot(), output->path());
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
