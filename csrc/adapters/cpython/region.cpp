#include "adapters/cpython/region.h"

#include <utility>

#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/ref.h"

namespace opprof::python {
namespace {

// Holds a capsule of the region that was opened last. Closing leaves it, and readers skip closed ones.
PyObject* region_variable() {
  static PyObject* const variable = PyContextVar_New("opprof.region", nullptr);
  return variable;
}

std::shared_ptr<Region>* held_by(PyObject* capsule) {
  return static_cast<std::shared_ptr<Region>*>(PyCapsule_GetPointer(capsule, nullptr));
}

void release(PyObject* capsule) { delete held_by(capsule); }

void make_current(const std::shared_ptr<Region>& region) {
  auto held = std::make_unique<std::shared_ptr<Region>>(region);
  const Ref capsule(PyCapsule_New(held.get(), nullptr, release));
  if (capsule) held.release();  // NOLINT(bugprone-unused-return-value): the capsule owns it now
  if (!capsule || !Ref(PyContextVar_Set(region_variable(), capsule.get()))) {
    PyErr_Clear();
    throw std::bad_alloc();
  }
}

}  // namespace

std::shared_ptr<Region> Region::open(std::optional<std::string> scope_name, bool owns_ops) {
  auto region = std::make_shared<Region>();
  if (Region* outer = innermost()) {
    region->outer_ = outer->shared_from_this();
    region->scope_ = outer->scope_;
    region->time_share = outer->time_share;
    region->owner_ = outer->owns_ops_ ? region->outer_ : outer->owner_;
    while (region->owner_ && !region->owner_->is_open_.get())
      region->owner_ = std::shared_ptr(region->owner_->owner_);
  }
  const Scope* parent = nullptr;
  if (scope_name) {
    parent = Scope::later_of(region->scope_.get(), ThreadState::current().scope());
    region->scope_ = Scope::open(parent, std::move(*scope_name));
  }
  region->owns_ops_ = owns_ops;
  make_current(region);
  // Past the greatest depth a scope is its parent, whose time must not count twice.
  if (scope_name && region->scope_.get() != parent)
    region->timer_.emplace(ScopeTimes::instance(), ThreadState::current(), region->scope_,
                           PyThreadState_Get()->context);
  region->is_open_.set(true);
  open_count_.add(1);
  return region;
}

Region::~Region() {
  close();
  // One at a time: a long chain that freed itself would overflow the stack.
  while (outer_ && outer_.use_count() == 1) outer_ = std::exchange(outer_->outer_, nullptr);
}

void Region::close() {
  if (!is_open_.get()) return;
  timer_.reset();
  // Otherwise regions that overlap, as when each task starts the next, would form a chain without end.
  while (outer_ && !outer_->is_open_.get()) outer_ = std::shared_ptr(outer_->outer_);
  is_open_.set(false);
  open_count_.set(open_count_.get() - 1);
}

Region* Region::first_open(Region* region) {
  while (region != nullptr && !region->is_open_.get()) region = region->outer_.get();
  return region;
}

Region* Region::innermost() {
  PyObject* capsule = nullptr;
  if (PyContextVar_Get(region_variable(), nullptr, &capsule) != 0) PyErr_Clear();
  if (capsule == nullptr) return nullptr;
  Region* region = held_by(capsule)->get();
  Py_DECREF(capsule);
  return first_open(region);
}

bool Region::is_entered() const {
  const Region* region = innermost();
  while (region != nullptr && region != this) region = region->outer_.get();
  return region == this;
}

Embedder::Surroundings Region::around(Region* open) {
  Embedder::Surroundings found;
  if (open != nullptr) found.scope = open->scope_.get();
  for (const Region* region = open; region != nullptr; region = region->owner_.get()) {
    if (!region->owns_ops_ || !region->is_open_.get()) continue;
    found.is_owned = true;
    if (region->call_ == nullptr) continue;
    if (region->thread_ == std::this_thread::get_id()) found.owner = region->call_;
    break;
  }
  return found;
}

Call* Region::owning_call() { return around(innermost()).owner; }

Embedder::Surroundings Region::look_around() {
  if (open_count_.get() == 0) return {};
  PyObject* const capsule = find_in_own_context([](PyObject* value) {
    return PyCapsule_CheckExact(value) && PyCapsule_GetDestructor(value) == release;
  });
  return around(capsule != nullptr ? first_open(held_by(capsule)->get()) : nullptr);
}

Region::Surroundings Region::resolve(Session& session) {
  const Embedder::Surroundings found = around(innermost());
  if (found.is_owned) return {0, true};
  const Scope* const scope = session.has_native_scopes()
                                 ? Scope::later_of(found.scope, ThreadState::current().scope())
                                 : found.scope;
  return {scope != nullptr ? scope->id(session) : 0, false};
}

}  // namespace opprof::python
