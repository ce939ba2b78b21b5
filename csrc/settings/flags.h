// How a flag's text becomes its value, for Python and for engines without it.
#pragma once

#include <optional>
#include <string>

namespace opprof::settings {

// The value of `enable` or of one of the core's options; empty for any other name.
// Throws std::invalid_argument with advice, such as "give 0 or 1".
std::optional<int> parse_flag(const std::string& name, const std::string& text);

}  // namespace opprof::settings
