#include "adapters/python/region.h"

#include <utility>

#include "adapters/python/ref.h"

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

void make_current(const std::shared_ptr<Region>& region) {
  auto held = std::make_unique<std::shared_ptr<Region>>(region);
  const Ref capsule(PyCapsule_New(held.get(), nullptr, [](PyObject* dying) { delete held_by(dying); }));
  if (capsule) static_cast<void>(held.release());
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
  }
  if (scope_name) region->scope_ = Scope::open(region->scope_, std::move(*scope_name));
  region->owns_ops_ = owns_ops;
  make_current(region);
  region->is_open_ = true;
  ++open_count_;
  return region;
}

Region::~Region() {
  close();
  // One at a time: a long chain that freed itself would overflow the stack.
  while (outer_ && outer_.use_count() == 1) outer_ = std::exchange(outer_->outer_, nullptr);
}

void Region::close() {
  if (!std::exchange(is_open_, false)) return;
  --open_count_;
  // Otherwise regions that overlap, as when each task starts the next, would form a chain without end.
  while (outer_ && !outer_->is_open_) outer_ = std::shared_ptr(outer_->outer_);
}

Region* Region::innermost() {
  PyObject* capsule = nullptr;
  if (PyContextVar_Get(region_variable(), nullptr, &capsule) != 0) PyErr_Clear();
  if (capsule == nullptr) return nullptr;
  Region* region = held_by(capsule)->get();
  Py_DECREF(capsule);
  while (region != nullptr && !region->is_open_) region = region->outer_.get();
  return region;
}

bool Region::is_entered() const {
  const Region* region = innermost();
  while (region != nullptr && region != this) region = region->outer_.get();
  return region == this;
}

Call* Region::owning_call() {
  for (const Region* region = innermost(); region != nullptr; region = region->outer_.get()) {
    if (region->owns_ops_ && region->is_open_ && region->call_ != nullptr) {
      return region->thread_ == std::this_thread::get_id() ? region->call_ : nullptr;
    }
  }
  return nullptr;
}

Region::Surroundings Region::look_around(Session& session) {
  const Region* inner = innermost();
  for (const Region* region = inner; region != nullptr; region = region->outer_.get()) {
    if (region->owns_ops_ && region->is_open_) return {0, true};
  }
  return {inner != nullptr && inner->scope_ ? inner->scope_->id(session) : 0, false};
}

}  // namespace opprof::python
