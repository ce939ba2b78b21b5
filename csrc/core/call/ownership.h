// When ops nest, one of them owns the work: the ops that it calls are part of its time, and get no rows.
#pragma once

#include <cstdint>

namespace opprof {

// Which op owns the work on a thread.
class Owners {
 public:
  // For `owners_caller`: whatever runs inside this owner is part of it, the user's callbacks too.
  static const void* const kAnyCaller;

  bool has_owner() const { return current_.serial != 0; }
  bool hides_everything() const { return current_.caller == kAnyCaller; }

  // Identifies the code that called the owner, such as a Python frame. An adapter uses it to tell the
  // library's own inner calls from those of a callback or of another coroutine.
  const void* owners_caller() const { return current_.caller; }

 private:
  friend class Ownership;

  struct Owner {
    const void* caller = nullptr;
    uint64_t serial = 0;
  };

  Owner current_;
  uint64_t last_serial_ = 0;
  uint64_t stale_up_to_ = 0;  // owners up to this serial may have ended, and must not be put back
};

// Makes an op the owner while it lives, if `owns_work`.
class Ownership {
 public:
  Ownership(Owners& owners, const void* caller, bool owns_work)
      : owners_(owners), outer_(owners.current_), serial_(owns_work ? ++owners.last_serial_ : 0) {
    if (owns_work) owners.current_ = {caller, serial_};
  }
  Ownership(const Ownership&) = delete;
  Ownership& operator=(const Ownership&) = delete;

  ~Ownership() {
    if (serial_ == 0) return;
    // Coroutines may end their ops in any order.
    if (owners_.current_.serial != serial_) owners_.stale_up_to_ = owners_.last_serial_;
    owners_.current_ = outer_.serial > owners_.stale_up_to_ ? outer_ : Owners::Owner{};
  }

 private:
  Owners& owners_;
  Owners::Owner outer_;
  uint64_t serial_;
};

}  // namespace opprof
