#pragma once

#include "core/records/key.h"
#include "core/scope.h"

namespace opprof {

class Call;

// The language that native code was called from, which knows the user's line and scopes.
// Any thread may ask about itself, and is never made to wait for the language's own lock.
class Embedder {
 public:
  struct Surroundings {
    const Scope* scope = nullptr;
    bool is_owned = false;  // by a user's op, whose time the code is part of
    Call* owner = nullptr;  // that op's call, if it is this thread's
  };

  virtual ~Embedder() = default;

  virtual Surroundings look_around() = 0;
  virtual StackId find_stack(int depth) = 0;
};

}  // namespace opprof
