#pragma once

#include <string>
#include <vector>

namespace opprof::ggml {

// This process's, with the program first. Empty if the system does not tell.
std::vector<std::string> command_line();

// As a shell would take it, without the values of options that hold a secret, and with long words cut.
std::string shown_command(const std::vector<std::string>& words);

}  // namespace opprof::ggml
