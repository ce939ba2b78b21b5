#pragma once

#include <string>
#include <string_view>

namespace opprof {

inline bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

// Of ASCII letters only, so that the program's locale does not matter.
inline std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
  return text;
}

}  // namespace opprof
