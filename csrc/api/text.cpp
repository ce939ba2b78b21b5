// Turns the texts that the C API is given into valid UTF-8.
#include <array>
#include <cstdio>

#include "api/boundary.h"

namespace opprof::api {
namespace {

// The bytes of the UTF-8 character at `text`, or 0 if there is none.
size_t character_size(const unsigned char* text) {
  const unsigned lead = text[0];
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t size = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  unsigned point = lead & (0x7FU >> size);
  for (size_t at = 1; at < size; ++at) {
    if ((text[at] & 0xC0U) != 0x80) return 0;
    point = (point << 6U) | (text[at] & 0x3FU);
  }
  const bool is_overlong = size > 2 && point < (size == 3 ? 0x800U : 0x10000U);
  return is_overlong || (point >= 0xD800 && point < 0xE000) || point > 0x10FFFF ? 0 : size;
}

}  // namespace

std::string text_of(const char* text) {
  std::string valid;
  while (text != nullptr && *text != '\0') {
    const size_t size = character_size(reinterpret_cast<const unsigned char*>(text));
    if (size == 0) {
      std::array<char, 8> escape{};
      valid.append(escape.data(), std::snprintf(escape.data(), escape.size(), "\\x%02x", *text & 0xFF));
    }
    valid.append(text, size);
    text += std::max<size_t>(size, 1);
  }
  return valid;
}

}  // namespace opprof::api
