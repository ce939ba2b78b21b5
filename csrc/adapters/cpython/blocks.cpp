#include "adapters/cpython/blocks.h"

#include <algorithm>
#include <optional>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/muted_warnings.h"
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

class FunctionRepeater final : public Repeater {
 public:
  FunctionRepeater(OpId op, PyObject* function, PyObject* args, PyObject* kwargs)
      : op_(op), function_(function), args_(args), kwargs_(kwargs) {}

  uint64_t rerun_key() const override { return mix(op_, reinterpret_cast<uintptr_t>(function_)); }

  bool open() override {
    hides_ops_ = Region::open(std::nullopt, true);
    return static_cast<bool>(muted_.emplace());
  }

  bool prepare_run() override { return PyErr_CheckSignals() == 0 || hold_error(); }

  bool run() override {
    result_ = Ref(PyObject_Call(function_, args_, kwargs_));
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
  PyObject* function_;
  PyObject* args_;
  PyObject* kwargs_;
  std::shared_ptr<Region> hides_ops_;
  std::optional<MutedWarnings> muted_;
  Ref result_;
  HeldError error_;
};

}  // namespace

void ScopeBlock::enter() {
  if (unsupported_interpreter() == nullptr) entries_.push_back(Region::open(name_, false));
}

void ScopeBlock::exit() {
  if (const auto region = take_entered(entries_)) region->close();
}

void ProfilerTimeBlock::enter() {
  muted_.emplace();
  hides_ops_.emplace(ThreadState::current().owners(), Owners::kAnyCaller, true);
  profiler_time_.emplace(ThreadState::current(), kind_);
}

void ProfilerTimeBlock::exit() {
  muted_.reset();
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
      description_.stack = find_caller(session, session.options().stack_depth.get()).stack;
      if (session.options().wants_extra_runs()) description_.once = NoRerunReason::kUnsafe;
    }
    region_ = Region::open(std::nullopt, call_ && !description_.is_relay);
    if (!call_) return;
    description_.is_relay ? call_->await_children() : region_->set_call(*call_);
  }

  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  ~Entry() {
    if (call_ && !is_on_its_thread()) call_->abandon();
    if (!is_finalizing()) region_->close();
  }

  bool is_entered() const { return region_->is_entered(); }
  Call* call() { return call_ ? &*call_ : nullptr; }
  void set_no_rerun_reason(NoRerunReason reason) { description_.once = reason; }

  void start() {
    if (call_) call_->start();
  }

  bool stop() {
    if (!call_ || !is_on_its_thread()) return false;
    call_->stop();
    return true;
  }

  void record(bool failed) {
    description_.failed = failed;
    description_.gil_was_taken = gil_.was_taken();
    if (failed) description_.cost = {};
    if (call_) call_->record(description_);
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

PyObject* UserOp::call(PyObject* function, PyObject* args, PyObject* kwargs) {
  if (!Session::instance().is_recording()) return PyObject_Call(function, args, kwargs);
  Entry entry(*this);
  FunctionRepeater repeater(op_, function, args, kwargs);
  Call* const repeated = is_repeatable_ ? entry.call() : nullptr;
  if (repeated != nullptr) {
    repeated->repeat_before(repeater);
    HeldError& error = repeater.error();
    entry.set_no_rerun_reason(error ? NoRerunReason::kRaised : NoRerunReason::kNo);
    if (error && !error.is_a(PyExc_Exception)) {
      error.raise();
      return nullptr;
    }
  }
  entry.start();
  Ref result(PyObject_Call(function, args, kwargs));
  if (entry.stop()) {
    if (repeated != nullptr) repeated->repeat_after(repeater);
    entry.record(!result);
  }
  return result.release();
}

}  // namespace opprof::python
