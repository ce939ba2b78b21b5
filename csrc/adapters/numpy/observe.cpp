#include "adapters/numpy/observe.h"

#include "adapters/numpy/models.h"
#include "adapters/numpy/repeater.h"
#include "adapters/python/callers.h"
#include "adapters/python/interpreter.h"
#include "adapters/python/region.h"

namespace opprof::numpy {
namespace {

// The op that owns the work on this thread. An op that comes from the same frame of the user's is NumPy's
// own doing, and part of the owner. One from another frame is a callback, or another greenlet.
struct Owner {
  const void* frame;
  uint64_t serial;  // 0 if there is no owner
};

struct ThreadOwners {
  Owner current;
  uint64_t last_serial;
  uint64_t stale_up_to;  // owners up to this serial may have ended, and must not be put back
};

thread_local ThreadOwners thread_owners{};

class Ownership {
 public:
  Ownership(ThreadOwners& owners, const void* frame, bool owns_work)
      : owners_(owners), outer_(owners.current), serial_(owns_work ? ++owners.last_serial : 0) {
    if (owns_work) owners.current = {frame, serial_};
  }
  Ownership(const Ownership&) = delete;
  Ownership& operator=(const Ownership&) = delete;

  ~Ownership() {
    if (serial_ == 0) return;
    // Greenlets may end their ops in any order.
    if (owners_.current.serial != serial_) owners_.stale_up_to = owners_.last_serial;
    owners_.current = outer_.serial > owners_.stale_up_to ? outer_ : Owner{};
  }

 private:
  ThreadOwners& owners_;
  Owner outer_;
  uint64_t serial_;
};

// An optimised einsum hands its work to matmul and others.
bool hands_work_on(const OpCall& call) {
  if (call.spec.model != models::einsum) return call.spec.is_always_relay;
  PyObject* const optimize = call.argument("optimize");
  return optimize != nullptr && optimize != Py_False;
}

// The program's own call, which must happen once whatever goes wrong around it.
struct OwnCall {
  OpCall op;
  bool is_settled = false;

  void run(Call& call) {
    is_settled = true;
    call.start();
    op.result = op.invocation.call();
    call.stop();
  }
};

// False if the call was interrupted.
[[gnu::noinline]] bool run_with_extra_runs(OwnCall& own, Call& call, Session& session,
                                           Description& description) {
  description.once = description.is_relay ? Once::kNo : own.op.spec.once;
  if (description.is_relay || description.once != Once::kNo) {
    own.run(call);
    return true;
  }
  NumpyRepeater repeater(own.op, session.host());
  call.repeat_before(repeater);
  own.is_settled = repeater.raise_interruption();
  if (own.is_settled) return false;
  own.run(call);
  if (own.op.result != nullptr && !call.has_children()) {
    call.repeat_after(repeater);
    if (repeater.raise_interruption()) Py_CLEAR(own.op.result);
  }
  description.once = repeater.once();
  return true;
}

void measure(OwnCall& own, Session& session, ThreadOwners& owners, ScopeId scope) {
  const OpSpec& spec = own.op.spec;
  Call call(ThreadState::current());
  const python::Caller caller = python::find_caller(session, session.options().stack_depth.get());
  Description description;
  description.op = spec.op;
  description.stack = caller.stack;
  description.scope = scope;
  description.is_relay = hands_work_on(own.op);
  const python::GilWatch gil;
  {
    const Ownership ownership(owners, caller.frame, spec.owns_work && !description.is_relay);
    if (!session.options().wants_extra_runs()) {
      own.run(call);
    } else if (!run_with_extra_runs(own, call, session, description)) {
      return;
    }
  }
  description.gil_was_taken = gil.was_taken();
  description.failed = own.op.result == nullptr;
  if (call.has_children()) {
    description.is_relay = true;
    description.once = Once::kNo;
  }

  Tally tally(description);
  (description.failed || description.is_relay ? models::opaque : spec.model)(own.op, tally);
  tally.finish();
  call.record(description);
}

}  // namespace

PyObject* observe(const OpSpec& spec, const python::Invocation& invocation) {
  static Session& session = Session::instance();
  if (!session.is_recording()) return invocation.call();

  OwnCall own{{spec, invocation}};
  try {
    ThreadOwners& owners = thread_owners;
    if (owners.current.serial == 0 || python::find_caller(session, 0).frame != owners.current.frame) {
      const python::Region::Surroundings around = python::Region::surroundings(session);
      if (!around.is_owned) measure(own, session, owners, around.scope);
    }
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  return own.is_settled ? own.op.result : invocation.call();
}

}  // namespace opprof::numpy
