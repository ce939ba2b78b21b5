// The lines that an engine gives the head of the report: `about` in the file's `meta`.
#include <algorithm>

#include "api/boundary.h"
#include "base/json_writer.h"
#include "opprof_about.h"
#include "platform/system.h"

namespace opprof::api {
namespace {

class About {
 public:
  // Never destroyed: the profile is saved at exit.
  static About& instance() {
    static About& about = *new About;
    return about;
  }

  void add(std::pair<std::string, std::string> line) {
    const uint32_t epoch = Session::instance().epoch();
    const std::scoped_lock lock(mutex_);
    if (std::exchange(epoch_, epoch) != epoch) lines_.clear();
    if (lines_.size() < kMostLines && std::count(lines_.begin(), lines_.end(), line) == 0)
      lines_.push_back(std::move(line));
  }

 private:
  static constexpr size_t kMostLines = 256;

  About() {
    system::lock_during_forks<About>(mutex_);
    Session::instance().add_section("meta.about", [this](Snapshot&) { return json(); });
  }

  std::string json() {
    const uint32_t epoch = Session::instance().epoch();
    const std::scoped_lock lock(mutex_);
    JsonWriter writer;
    if (epoch_ == epoch && !lines_.empty()) writer.value(lines_);
    return writer.take();
  }

  std::mutex mutex_;
  uint32_t epoch_ = 0;
  std::vector<std::pair<std::string, std::string>> lines_;
};

}  // namespace
}  // namespace opprof::api

void opprof_about(const char* title, const char* text) {
  using namespace opprof::api;
  guarded([&] { About::instance().add({text_of(title), text_of(text)}); });
}
