#include "adapters/cpython/blocks.h"

#include <algorithm>
#include <array>
#include <optional>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/muted_warnings.h"
#include "adapters/cpython/overlapping_ops.h"
#include "adapters/cpython/ref.h"

namespace opprof::python {
namespace {

// Removes the entry that the running code is inside, or else the last. Null if there is none.
template <class Entry>
Entry take_entered(std::vector<Entry>& entries) {
  if (entries.empty()) return nullptr;
  auto found =
      std::find_if(entries.rbegin(), entries.rend(), [](const Entry& entry) { return entry->is_entered(); });
  if (found == entries.rend()) found = entries.rbegin();
  Entry taken = std::move(*found);
  entries.erase(std::next(found).base());
  return taken;
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): a class with external linkage holds one.
class FunctionRepeater final : public Repeater {
 public:
  FunctionRepeater(OpId op, PyObject* function, PyObject* args, PyObject* kwargs)
      : op_(op), function_(Ref::share(function)), args_(Ref::share(args)), kwargs_(Ref::share(kwargs)) {}

  uint64_t rerun_key() const override { return mix(op_, reinterpret_cast<uintptr_t>(function_.get())); }

  bool open() override {
    hides_ops_ = Region::open(std::nullopt, true);
    return static_cast<bool>(muted_.emplace());
  }

  bool prepare_run() override { return PyErr_CheckSignals() == 0 || hold_error(); }

  bool run() override {
    result_ = Ref(PyObject_Call(function_.get(), args_.get(), kwargs_.get()));
    return result_ || hold_error();
  }

  void discard_result() override { result_ = {}; }

  void close() override {
    muted_.reset();
    if (hides_ops_) hides_ops_->close();
  }

  HeldError& error() { return error_; }

 private:
  bool hold_error() {
    error_ = HeldError::take();
    return false;
  }

  OpId op_;
  Ref function_;
  Ref args_;
  Ref kwargs_;
  std::shared_ptr<Region> hides_ops_;
  std::optional<MutedWarnings> muted_;
  Ref result_;
  HeldError error_;
};

void ScopeBlock::enter() {
  if (unsupported_interpreter() == nullptr) entries_.push_back(Region::open(name_, false));
}

void ScopeBlock::exit() {
  if (const auto region = take_entered(entries_)) region->close();
}

void ProfilerTimeBlock::enter() {
  allocations_.emplace();
  hides_ops_.emplace(ThreadState::current().owners(), Owners::kAnyCaller, true);
  profiler_time_.emplace(ThreadState::current(), kind_);
}

void ProfilerTimeBlock::exit() {
  allocations_.reset();
  profiler_time_.reset();
  hides_ops_.reset();
}

// One execution of a user's op. It measures nothing while the profiler is off.
class UserOp::Entry {
 public:
  explicit Entry(UserOp& op) {
    Session& session = Session::instance();
    const Region::Surroundings around = Region::surroundings(session);
    const Cost& cost = op.cost_;
    description_.is_relay = !cost.has_bytes_in() && !cost.has_bytes_out() && !cost.has_flops();
    const bool is_hidden = around.is_owned || ThreadState::current().owners().hides_everything();
    if (session.is_recording() && !is_hidden) {
      thread_ = &ThreadState::current();
      call_.emplace(*thread_);
      description_.op = op.op_id();
      description_.cost = cost;
      description_.scope = around.scope;
      description_.stack = find_caller(session).stack;
      if (session.options().wants_extra_runs()) description_.once = NoRerunReason::kUnsafe;
    }
    region_ = Region::open(std::nullopt, call_ && !description_.is_relay);
    if (!call_) return;
    description_.is_relay ? call_->await_children() : region_->set_call(*call_);
  }

  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  ~Entry() {
    const bool is_home = is_on_its_thread();
    if (call_ && !is_home) call_->abandon();
    if (is_finalizing()) return;
    region_->close();
    if (!share_) return;
    share_->close(is_home ? thread_ : nullptr);
    call_.reset();
    if (is_home) share_->skip_bookkeeping(*thread_);
  }

  bool is_entered() const { return region_->is_entered(); }
  Call* call() { return call_ ? &*call_ : nullptr; }
  void set_no_rerun_reason(NoRerunReason reason) { description_.once = reason; }

  void start() {
    if (!call_) return;
    region_->time_share = share_ = std::make_shared<TimeShare>(*thread_, region_->time_share);
    call_->start();
  }

  bool stop() {
    if (!call_ || !is_on_its_thread()) return false;
    call_->stop();
    overlap_ = share_->close(thread_);
    return true;
  }

  void record(bool failed) {
    description_.failed = failed;
    description_.gil_was_taken = gil_.was_taken();
    if (failed) description_.cost = {};
    call_->record(description_, overlap_ ? &*overlap_ : nullptr);
  }

 private:
  // A generator may be resumed anywhere, and a new thread's state may lie where an ended one's did.
  bool is_on_its_thread() const {
    return !is_finalizing() && thread_ == &ThreadState::current() &&
           python_thread_ == PyThreadState_GetID(PyThreadState_Get());
  }

  ThreadState* thread_ = nullptr;
  uint64_t python_thread_ = PyThreadState_GetID(PyThreadState_Get());
  std::optional<Call> call_;
  Description description_;
  GilWatch gil_;
  std::shared_ptr<Region> region_;
  std::shared_ptr<TimeShare> share_;
  std::optional<Call::Overlap> overlap_;
};

// It is a plain C type, because extra runs call the user's code from `__enter__`. pybind11 keeps
// a stack of its calls for each thread, and aborts when greenlets end them out of order.
class UserOp::CallBlock {
 public:
  CallBlock(UserOp& op, PyObject* function, PyObject* args, PyObject* kwargs)
      : op_(op), repeater_(op.op_id(), function, args, kwargs) {}

  static PyObject* wrap(std::unique_ptr<CallBlock> block) {
    static std::array<PyMethodDef, 3> methods{
        {{"__enter__", forward<&CallBlock::enter>, METH_NOARGS, nullptr},
         {"__exit__", forward<&CallBlock::exit>, METH_VARARGS, nullptr}}};
    static std::array<PyType_Slot, 3> slots{
        {{Py_tp_methods, methods.data()}, {Py_tp_dealloc, reinterpret_cast<void*>(destroy)}}};
    static PyType_Spec spec{"opprof._native.CallBlock", sizeof(Object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            slots.data()};
    static PyObject* type = nullptr;
    if (type == nullptr) type = PyType_FromSpec(&spec);
    Object* const object =
        type != nullptr ? PyObject_New(Object, reinterpret_cast<PyTypeObject*>(type)) : nullptr;
    if (object != nullptr) object->block = block.release();
    return reinterpret_cast<PyObject*>(object);
  }

 private:
  struct Object {
    PyObject header;
    CallBlock* block;
  };

  template <bool (CallBlock::*Step)(PyObject*)>
  static PyObject* forward(PyObject* self, PyObject* arguments) {
    try {
      if (!(reinterpret_cast<Object*>(self)->block->*Step)(arguments)) return nullptr;
    } catch (const std::exception&) {
      Session::instance().note_lost_call();
    }
    Py_RETURN_NONE;
  }

  static void destroy(PyObject* self) {
    const Ref type(reinterpret_cast<PyObject*>(Py_TYPE(self)));
    delete reinterpret_cast<Object*>(self)->block;
    PyObject_Free(self);
  }

  // False, with the exception set, if an extra run was interrupted.
  bool enter(PyObject* /*no_arguments*/) {
    if (!Session::instance().is_recording()) return true;
    auto entry = std::make_unique<Entry>(op_);
    if (op_.is_repeatable_ && entry->call() != nullptr) {
      entry->call()->repeat_before(repeater_);
      HeldError& error = repeater_.error();
      entry->set_no_rerun_reason(error ? NoRerunReason::kRaised : NoRerunReason::kNo);
      if (error && !error.is_a(PyExc_Exception)) {
        error.raise();
        return false;
      }
    }
    entry->start();
    entry_ = std::move(entry);
    return true;
  }

  bool exit(PyObject* exception) {
    const std::unique_ptr<Entry> entry = std::move(entry_);
    if (!entry || !entry->stop()) return true;
    if (op_.is_repeatable_) entry->call()->repeat_after(repeater_);
    entry->record(PyTuple_GET_SIZE(exception) > 0 && PyTuple_GET_ITEM(exception, 0) != Py_None);
    return true;
  }

  UserOp& op_;  // the decorator's wrapper holds it
  FunctionRepeater repeater_;
  std::unique_ptr<Entry> entry_;
};

UserOp::UserOp(std::string name, Cost cost, bool is_repeatable)
    : name_(std::move(name)), cost_(cost), is_repeatable_(is_repeatable) {}

UserOp::~UserOp() = default;

OpId UserOp::op_id() {
  if (op_ == 0) op_ = Session::instance().intern_op({name_, "other"});
  return op_;
}

void UserOp::enter() {
  if (unsupported_interpreter() != nullptr) return;
  auto entry = std::make_unique<Entry>(*this);
  entries_.emplace_back(std::move(entry))->start();
}

void UserOp::exit(bool failed) {
  const std::unique_ptr<Entry> entry = take_entered(entries_);
  if (entry && entry->stop()) entry->record(failed);
}

PyObject* UserOp::block_for_call(PyObject* function, PyObject* args, PyObject* kwargs) {
  return CallBlock::wrap(std::make_unique<CallBlock>(*this, function, args, kwargs));
}

}  // namespace opprof::python
