// What the bindings may ask of the tracer for CUDA, which installs itself in the core.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opprof::activity {

// Where to look for wheels that bring CUPTI.
void set_package_folders(std::vector<std::string> folders);

// Names a profiler that has CUPTI or is about to take it. We let go of CUPTI at once, and leave it alone
// until this is given "" and a session starts.
void set_other_profiler(const std::string& name);

// For tests. It is a minute otherwise.
void set_longest_device_wait_ms(int64_t wait_ms);

// Loads CUPTI and takes it for a moment. Gives its file, or throws DeviceError saying why it cannot be used.
std::string check_cupti();

}  // namespace opprof::activity
