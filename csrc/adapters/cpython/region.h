// The `scope` and `op` blocks that the running code is inside. All but `look_around` needs the GIL.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "core/call/call.h"
#include "core/scope.h"
#include "core/scope_times.h"
#include "core/session.h"

namespace opprof::python {

class TimeShare;

// Regions follow contextvars, not threads, so that asyncio tasks and greenlets each keep their own.
// They may close in any order.
class Region : public std::enable_shared_from_this<Region> {
 public:
  // What surrounds an op.
  struct Surroundings {
    ScopeId scope = 0;
    bool is_owned = false;  // by a user's op, whose time it is part of
  };

  static std::shared_ptr<Region> open(std::optional<std::string> scope_name, bool owns_ops);

  static Surroundings surroundings(Session& session) {
    return open_count_.get() == 0 && !session.has_native_scopes() ? Surroundings{} : resolve(session);
  }

  // For a thread that may not hold the GIL.
  static Embedder::Surroundings look_around();

  // The call of the user's op that owns the running code, if it is this thread's.
  static Call* owning_call();

  // That of the innermost user op that is measured, from this region outwards. It may be null.
  std::shared_ptr<TimeShare> time_share;

  // `call` must outlive the time that the region is open.
  void set_call(Call& call) {
    call_ = &call;
    thread_ = std::this_thread::get_id();
  }

  Region() = default;
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  // Whether the running code is inside this one.
  bool is_entered() const;
  void close();

 private:
  static Region* innermost();
  static Region* first_open(Region* region);
  static Embedder::Surroundings around(Region* open);
  static Surroundings resolve(Session& session);

  static inline SingleWriter<size_t> open_count_;

  // Without the GIL, `outer_` may be read only once the region has closed. The rest is set when it opens.
  std::shared_ptr<Region> outer_;
  std::shared_ptr<Region> owner_;  // the nearest outer one that owns ops
  std::shared_ptr<const Scope> scope_;
  std::optional<ScopeTimes::Timer> timer_;
  Call* call_ = nullptr;
  std::thread::id thread_;
  bool owns_ops_ = false;
  SingleWriter<bool> is_open_;
};

}  // namespace opprof::python
