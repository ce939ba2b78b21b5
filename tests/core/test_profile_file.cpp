// The JSON that the core writes, and how it reaches the disk.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "base/json_writer.h"
#include "core/file/profile_file.h"
#include "core/profiler_time.h"
#include "platform/system.h"
#include "rig.h"
#include "temporary_folder.h"

namespace opprof::testing {
namespace {

namespace fs = std::filesystem;

template <class Value>
std::string json_of(const Value& value) {
  JsonWriter json;
  json.value(value);
  return json.take();
}

// From a key to the end, which leaves out the host and the process.
std::string text_from(const std::string& key, const Snapshot& snapshot) {
  const std::string text = to_json(snapshot);
  return text.substr(text.find('"' + key + '"'));
}

TEST_CASE("strings are escaped") {
  CHECK(json_of("a\"b\\c/é") == R"("a\"b\\c/é")");
  CHECK(json_of(std::string("\0\n\x0f\x10\x1f ", 6)) == R"("\u0000\u000a\u000f\u0010\u001f ")");
}

TEST_CASE("numbers are whole and exact, and null if they are not finite") {
  CHECK(json_of(Numbers{INT64_MIN, INT64_MAX}) == "[-9223372036854775808,9223372036854775807]");
  CHECK(json_of(std::vector<double>{0.4, 1234.6, 1e20}) == "[0,1235,100000000000000000000]");
  CHECK(json_of(-1.7e308).size() == 310);
  CHECK(json_of(std::vector<double>{HUGE_VAL, -HUGE_VAL, std::nan("")}) == "[null,null,null]");
}

TEST_CASE_FIXTURE(Rig, "an empty profile has every section") {
  const Snapshot snapshot = session.snapshot();
  CHECK(to_json(snapshot).find(R"({"format":"opprof","version":1,"meta":{"producer":"opprof )") == 0);
  CHECK(
      text_from("pid", snapshot) ==
      R"("pid":)" + std::to_string(getpid()) +
          R"(},"flags":{"warmup":0,"rerun":0,"stack_depth":1,"sample_rate":0,"record_shape":0,"record_peek":0,)"
          R"("hide_relay":0,"sync":0,"flush_cache":0,"record_cache":0,"record_memory":0,"record_timeline":0,)"
          R"("try_fixes":0,"gpu_timer":"auto"})"
          R"(,"session":{"wall_ns":0,"clock_cost_ns":0,"lost":[]},"notes":[],)"
          R"("threads":[],"frames":[],"peek":[],"records":[]})");
}

TEST_CASE_FIXTURE(Rig, "a full profile is written key by key") {
  session.options().record_shape.set(true);
  repeat(1, 1);
  const Numbers dims{2, 3, 4};
  Description matmul = op("", {160, 48, 48});
  matmul.op = session.intern_op({"matmul", "product"});
  matmul.dtypes.add(session.intern_dtype("float64"));
  matmul.layout = Layout::kStrided;
  matmul.stack = session.extend_stack(0, {"a.py", "f", 12});
  matmul.scope = session.extend_scope(0, "step");
  matmul.shape = {dims.data(), 3, Shape::kMnk};
  matmul.gil_was_taken = true;
  FakeRepeater repeater(clock, {50, 10});
  clock.advance(3);
  run_repeated(matmul, 20, repeater);
  session.add_note("A note.");

  Snapshot snapshot = session.snapshot();
  snapshot.options.rerun.set(Options::kAutoRerun);
  snapshot.lost = kLostShape | kLostStack | kLostScope | kLostCalls;
  snapshot.threads.at(0).os_id = 77;
  snapshot.peeks.push_back({"cpu", 7, {104, 5e9}});
  CHECK(
      text_from("flags", snapshot) ==
      R"("flags":{"warmup":1,"rerun":"auto","stack_depth":1,"sample_rate":0,"record_shape":1,"record_peek":0,)"
      R"("hide_relay":0,"sync":0,"flush_cache":0,"record_cache":0,"record_memory":0,"record_timeline":0,)"
      R"("try_fixes":0,"gpu_timer":"auto"})"
      R"(,"session":{"wall_ns":83,"clock_cost_ns":0,"lost":["shape","stack","scope"]},)"
      R"("notes":["A note.","Memory ran out, so some calls are missing."],)"
      R"("threads":[{"id":1,"name":null,"os_id":77,"count":1,"wall_ns":83,"extra_ns":30}],)"
      R"("frames":[{"file":"a.py","line":12,"function":"f"}],)"
      R"("peek":[{"device":"cpu","size_class":7,"copy_bytes":104,"bytes_per_second":5000000000}],)"
      R"("records":[{"name":"matmul","category":"product","dtypes":["float64"],"layout":"strided",)"
      R"("device":"cpu","stack":[0],"scope":["step"],"thread":1,"size_class":7,"shape":[2,3,4],)"
      R"("shape_kind":"mnk","calls":1,"runs":2,"warm_calls":1,"total_ns":15,"self_ns":15,)"
      R"("program_ns":50,"first_ns":50,"first_at_ns":63,"min_ns":10,"max_ns":20,"run_sum_ns":30,)"
      R"("run_sum_squares":500,"histogram":[[10,1],[20,1]],"bytes_in":160,"bytes_out":48,"flops":48,)"
      R"("counters":{"gil_calls":1,"gil_ns":15}}]})");
}

TEST_CASE_FIXTURE(Rig, "a record has its library, and its library frame apart from the user's stack") {
  Description solve = op("");
  solve.op = session.intern_op({"solve", "", "scipy"});
  solve.stack = session.extend_stack(0, {"/site/scipy/b.py", "solve", 7, "scipy/b.py", true});
  solve.stack = session.extend_stack(solve.stack, {"a.py", "f", 12});
  run(solve, 1);
  const std::string json = to_json(session.snapshot());
  CHECK(json.find(R"("line":7,"function":"solve","package_path":"scipy/b.py"})") != std::string::npos);
  CHECK(json.find(R"("library":"scipy",)") != std::string::npos);
  CHECK(json.find(R"("stack":[1],"library_frame":0,)") != std::string::npos);
  CHECK(json.find(R"("thread":1,"lost")") != std::string::npos);
}

TEST_CASE_FIXTURE(Rig, "a section can list threads that ran no op") {
  run(op("add"), 5);
  Numbers ids;
  session.add_section("ids", [&](Snapshot& snapshot) {
    for (const int64_t os_id : {thread.os_id(), int64_t{77}, int64_t{0}, int64_t{77}})
      ids.push_back(session.list_thread(snapshot, os_id));
    return "";
  });
  const std::string json = to_json(session.snapshot());
  CHECK(ids == Numbers{1, 2, kEndedThreadsId, 2});
  CHECK(json.find(R"("count":1,"wall_ns":5,)") != std::string::npos);
  CHECK(json.find(R"("os_id":77,"count":1,"wall_ns":null,)") != std::string::npos);
}

TEST_CASE_FIXTURE(Rig, "an import's time is kept apart from the extra work inside it") {
  run(op("add"), 5);
  {
    const ProfilerTime outer(thread, ProfilerTime::Kind::kImport);
    const ProfilerTime inner(thread, ProfilerTime::Kind::kImport);
    clock.advance(100);
    CHECK(!thread.is_in_extra_work());
    const ProfilerTime probe(thread);
    clock.advance(20);
    CHECK(thread.is_in_extra_work());
  }
  CHECK(Numbers{thread.ops_ns(), thread.extra_ns()} == Numbers{5, 20});
  CHECK(to_json(session.snapshot()).find(R"("extra_ns":120,"import_ns":100})") != std::string::npos);
}

TEST_CASE_FIXTURE(Rig, "unknown is written as null, and zero as 0") {
  Description pad = relay("pad");
  pad.once = NoRerunReason::kUnsafe;
  run(pad, 1);
  CHECK(text_from("category", session.snapshot())
            .find(R"("category":null,"dtypes":null,"layout":null,"device":"cpu","stack":[],"scope":[],)"
                  R"("thread":1,"size_class":null,"relay":true,"once":"unsafe",)") == 0);
  CHECK(text_from("bytes_in", session.snapshot()) ==
        R"("bytes_in":null,"bytes_out":null,"flops":null,"counters":{}}]})");
  session.start();
  run(op("view", {0, 0, 0}), 1);
  CHECK(text_from("bytes_in", session.snapshot()) ==
        R"("bytes_in":0,"bytes_out":0,"flops":0,"counters":{}}]})");
}

TEST_CASE_FIXTURE(TemporaryFolder, "saving replaces a file whole, and keeps its mode") {
  write("run.json", std::string(10'000, 'x'));
  fs::permissions(path("run.json"), fs::perms::owner_read | fs::perms::owner_write);
  std::ifstream early_reader(path("run.json"));
  save_profile({}, path("run.json"));
  CHECK(read("run.json") == to_json({}));
  CHECK(early_reader.get() == 'x');
  CHECK(fs::status(path("run.json")).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(listing() == "run.json ");
}

TEST_CASE_FIXTURE(TemporaryFolder,
                  "a process that is killed halfway through a save leaves only the old file") {
  const int unnamed = open(root.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
  if (unnamed < 0) {
    MESSAGE("skipped: this file system has no unnamed files");
    return;
  }
  close(unnamed);
  write("run.json", "old");
  const pid_t child = fork();
  if (child == 0) {
    const rlimit tiny{10, 10};
    setrlimit(RLIMIT_FSIZE, &tiny);
    std::signal(SIGXFSZ, [](int /*number*/) { std::raise(SIGKILL); });
    save_profile({}, path("run.json"));
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK(read("run.json") == "old");
  CHECK(listing() == "run.json ");
}

TEST_CASE_FIXTURE(TemporaryFolder, "a write that fails halfway leaves the old file") {
  write("run.json", "old");
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit tiny{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &tiny) == 0);
  std::error_code code;
  try {
    save_profile({}, path("run.json"));
  } catch (const std::system_error& error) {
    code = error.code();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK(code.value() == EFBIG);
  CHECK(read("run.json") == "old");
  CHECK(listing() == "run.json ");
}

TEST_CASE_FIXTURE(TemporaryFolder, "a path that cannot be written is named, and nothing is left") {
  write("folder/kept", "");
  const std::string missing = path("missing/run.json");
  CHECK_THROWS_WITH_AS(save_profile({}, missing),
                       ("cannot write " + missing + ": No such file or directory").c_str(),
                       std::system_error);
  CHECK_THROWS_AS(save_profile({}, path("folder")), std::system_error);
  CHECK(listing() == "folder ");
}

TEST_CASE_FIXTURE(TemporaryFolder, "the longest file name can be saved to") {
  const std::string name(pathconf(root.c_str(), _PC_NAME_MAX), 'n');
  system::write_atomically(path(name), "new");
  CHECK(read(name) == "new");
}

TEST_CASE_FIXTURE(TemporaryFolder, "saving goes through a link") {
  SUBCASE("to a file") { write("run.json", "old"); }
  SUBCASE("to nothing yet") {}
  fs::create_symlink("run.json", path("latest.json"));
  system::write_atomically(path("latest.json"), "new");
  CHECK(fs::is_symlink(path("latest.json")));
  CHECK(read("run.json") == "new");
}

TEST_CASE_FIXTURE(TemporaryFolder, "a link to itself is an error") {
  fs::create_symlink("loop", path("loop"));
  CHECK_THROWS_AS(system::write_atomically(path("loop"), "new"), std::system_error);
}

TEST_CASE_FIXTURE(TemporaryFolder, "a pipe is written to, not replaced") {
  REQUIRE(mkfifo(path("pipe").c_str(), 0600) == 0);
  const int reader = open(path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  system::write_atomically(path("pipe"), "new");
  std::string received(3, ' ');
  CHECK(::read(reader, received.data(), received.size()) == 3);
  close(reader);
  CHECK(received == "new");
  CHECK(fs::is_fifo(path("pipe")));
}

}  // namespace
}  // namespace opprof::testing
