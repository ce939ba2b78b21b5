// Starts and stops the process's sampling thread. All of it needs the GIL.
#pragma once

#include <optional>
#include <string>

namespace opprof::python {

// The cause, if this process cannot be sampled.
std::optional<std::string> why_not_sampling();

// The thread then runs if the session does and has a `sample_rate`. If it cannot, the session gets a note.
void make_sampler_follow_session();

// For os.register_at_fork. From 3.12, os.fork warns if the process has another thread, so ours ends first.
void stop_sampler_before_fork();
void restart_sampler_in_parent();

}  // namespace opprof::python
