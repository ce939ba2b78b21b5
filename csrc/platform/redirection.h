#pragma once

#include <string_view>
#include <vector>

namespace opprof::system {

// Sends the calls that shared objects make of an exported function to a hook, by changing their tables of
// addresses. Calls that the linker bound inside an object are out of its reach.
class Redirection {
 public:
  // For the loaded objects whose file names begin with `file_prefix`.
  Redirection(std::string_view file_prefix, std::string_view symbol, void* hook);
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  // The hook must stay loaded: a thread may be in it.
  ~Redirection();

  bool has_callers() const { return !slots_.empty(); }

  struct Slot {
    void** address;
    void* original;
    bool is_read_only;
  };

 private:
  void* hook_;
  std::vector<Slot> slots_;
};

}  // namespace opprof::system
