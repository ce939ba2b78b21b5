// opprof's C API for C++17: each thing that is opened is closed by a destructor. See docs/reference/c-api.md.
#ifndef OPPROF_HPP
#define OPPROF_HPP

#include <utility>

#include "opprof.h"

namespace opprof {
// The library's own classes are in `opprof` too, and these must not meet them at link time.
inline namespace c_api_v1 {

// What a call does. Making one from a name takes a lock, so keep it; a copy is cheap.
struct Work : opprof_work {
  explicit Work(const char* name, const char* category = nullptr)
      : opprof_work(opprof_work_of(opprof_define_op(name, category))) {}
  Work(const char* library, const char* name, const char* category)
      : opprof_work(opprof_work_of(opprof_define_library_op(library, name, category))) {}

  Work& moves(int64_t read_bytes, int64_t written_bytes) {
    bytes_in = read_bytes;
    bytes_out = written_bytes;
    return *this;
  }

  Work& computes(double operations) {
    flops = operations;
    return *this;
  }

  // It takes a lock, as does `label`. Past four, dtypes are ignored.
  Work& dtype(const char* name) {
    for (opprof_dtype& slot : dtypes) {
      if (slot != 0) continue;
      slot = opprof_define_dtype(name);
      break;
    }
    return *this;
  }

  Work& label(const char* name, const char* value) {
    labels = opprof_define_labels(labels, name, value);
    return *this;
  }
};

// Names a region of the calling thread.
class Scope {
 public:
  explicit Scope(const char* name) { opprof_open_scope(name); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { opprof_close_scope(); }
};

// Times the rest of the block as one call. The work is read at its end, so it may be filled in meanwhile.
class Call {
 public:
  explicit Call(const opprof_work& work, unsigned how = 0) : work_(work), call_(opprof_begin(how)) {}
  explicit Call(const opprof_work&& work, unsigned how = 0) = delete;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (call_ != nullptr) opprof_end(call_, &work_);
  }

  // This thread has done its share, and begins to wait for the others.
  void sync() {
    if (call_ != nullptr) opprof_sync(call_);
  }

 private:
  const opprof_work& work_;
  opprof_call* call_;
};

// Calls `own()` exactly once, and `again()` for each warm-up and rerun. `again` must write nothing that the
// program can see. A std::exception from it only ends the extra runs. One from `own` goes on to the caller.
template <class Own, class Again>
void run(const opprof_work& work, Own&& own, Again again) {
  opprof_repeater repeater{};
  repeater.size = sizeof(repeater);
  repeater.variety = (uint64_t{work.op} << 48U) ^ (uint64_t{work.labels} << 32U) ^
                     static_cast<uint64_t>(work.bytes_in + work.bytes_out);
  repeater.data = static_cast<void*>(&again);
  repeater.run = [](void* data) {
    (*static_cast<Again*>(data))();
    return 1;
  };
  auto once = [&own] { std::forward<Own>(own)(); };
  opprof_run(&work, [](void* data) { (*static_cast<decltype(once)*>(data))(); }, &once, &repeater);
}

}  // namespace c_api_v1
}  // namespace opprof

#endif
