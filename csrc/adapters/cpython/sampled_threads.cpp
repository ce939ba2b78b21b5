#include "adapters/cpython/sampled_threads.h"

#include "platform/sampling.h"

namespace opprof::python {

std::vector<int64_t> SampledThreads::list_threads() {
  // A fork begins an epoch too, and changes the thread's id.
  const uint64_t version = sites_version(Session::instance());
  if (std::exchange(version_, version) != version) {
    codes_ = {};
    os_ids_.clear();
  }
  const std::map<uint64_t, int64_t> earlier = std::exchange(os_ids_, {});
  std::vector<int64_t> listed;
  threads_.clear();
  for (const RemoteThread& thread : interpreter_.list_threads()) {
    const auto known = earlier.find(thread.id);
    // Until a new thread has a frame, its state may hold the handle of the thread that made it.
    if (known == earlier.end() && RemoteInterpreter::read_instruction(thread) == 0) continue;
    const int64_t os_id = known != earlier.end() ? known->second : system::os_id_of(thread.handle);
    if (os_id == 0 || threads_.count(os_id) != 0) continue;
    threads_.emplace(os_id, thread);
    os_ids_.emplace(thread.id, os_id);
    listed.push_back(os_id);
  }
  return listed;
}

// Up to the user's lines, and at least to a file of the user's, since an import may lie in between.
bool SampledThreads::read_stack(const RemoteThread& thread, int stack_depth) {
  owners_.clear();
  bool has_users_file = false;
  const auto wants_caller = [&](const RemoteCode& code) {
    owners_.push_back(code.owner);
    stack_depth -= code.owner.has_users_lines ? 1 : 0;
    has_users_file = has_users_file || code.owner.is_users_file;
    return code.owner.origin != CodeOwner::kLauncher && (stack_depth > 0 || !has_users_file);
  };
  return interpreter_.read_stack(thread, codes_, std::cref(wants_caller), stack_);
}

std::optional<sampler::Place> SampledThreads::place_of(int64_t os_id, int stack_depth) {
  // Each try takes microseconds, so the one that succeeds is still in the same part of the program.
  constexpr int kMostTries = 20;
  const RemoteThread& thread = threads_.at(os_id);
  for (int tries = 1; !read_stack(thread, stack_depth); ++tries) {
    if (tries == kMostTries) return std::nullopt;
  }

  sampler::Place place;
  place.instruction = stack_.instruction;
  size_t first = 0;
  for (size_t at = 0; at < owners_.size() && !owners_[at].is_users_file; ++at) {
    // The lines that a package runs as it is imported are countless, and tell the user nothing.
    if (owners_[at].origin == CodeOwner::kImporter) first = at + 1;
  }
  if (first != 0) {
    place.kind = sampler::Kind::kImport;
  } else if (interpreter_.is_collecting_garbage(thread)) {
    place.kind = sampler::Kind::kGc;
  } else if (!owners_.empty() &&
             (owners_[0].origin == CodeOwner::kProfiler || owners_[0].origin == CodeOwner::kLauncher)) {
    place.kind = sampler::Kind::kProfiler;
  }
  place.tasks = {stack_.context, RemoteInterpreter::read_outer_context(stack_.context)};

  // From here on a frame's handle is its own place in the list.
  for (RunningFrame& frame : stack_.frames) frame.handle = &frame;
  if (first < stack_.frames.size()) place.stack = walk_frames(*this, stack_.frames[first], stack_depth).stack;
  return place;
}

RunningFrame SampledThreads::caller_of(const RunningFrame& frame) const {
  const auto* const listed = static_cast<const RunningFrame*>(frame.handle);
  return listed != &stack_.frames.back() ? listed[1] : RunningFrame{};
}

uint64_t SampledThreads::instruction_of(int64_t os_id) {
  return RemoteInterpreter::read_instruction(threads_.at(os_id));
}

}  // namespace opprof::python
