#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opprof {

// Just enough JSON for the profile file: the core has to build with no dependency.
class JsonWriter {
 public:
  template <class Body>
  void object(const Body& body) {
    nest('{', body, '}');
  }

  template <class Body>
  void array(const Body& body) {
    nest('[', body, ']');
  }

  JsonWriter& key(std::string_view name) {
    value(name);
    text_ += ':';
    needs_comma_ = false;
    return *this;
  }

  // `json` must be one whole value.
  void raw(std::string_view json) { put(json); }

  void null() { put("null"); }

  void value(std::string_view string) {
    put("\"");
    for (const char letter : string) {
      const auto byte = static_cast<unsigned char>(letter);
      if (byte < 0x20) {
        text_ += byte < 0x10 ? "\\u000" : "\\u001";
        text_ += "0123456789abcdef"[byte % 16];
      } else {
        if (letter == '"' || letter == '\\') text_ += '\\';
        text_ += letter;
      }
    }
    text_ += '"';
  }

  // Reals are rounded to whole numbers, whose digits do not depend on the program's locale.
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  void value(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      put(number ? "true" : "false");
    } else if constexpr (std::is_integral_v<Number>) {
      put(std::to_string(number));
    } else if (!std::isfinite(number)) {
      null();
    } else {
      std::array<char, 320> digits{};
      const int length = std::snprintf(digits.data(), digits.size(), "%.0f", number);
      put({digits.data(), static_cast<size_t>(length)});
    }
  }

  template <class First, class Second>
  void value(const std::pair<First, Second>& pair) {
    array([&] {
      value(pair.first);
      value(pair.second);
    });
  }

  template <class Item>
  void value(const std::vector<Item>& items) {
    array([&] {
      for (const Item& item : items) value(item);
    });
  }

  template <class Value>
  void value_if(bool is_known, const Value& known) {
    is_known ? value(known) : null();
  }

  std::string take() { return std::move(text_); }

 private:
  void put(std::string_view token) {
    if (needs_comma_) text_ += ',';
    text_ += token;
    needs_comma_ = true;
  }

  template <class Body>
  void nest(char opening, const Body& body, char closing) {
    put({&opening, 1});
    needs_comma_ = false;
    body();
    text_ += closing;
    needs_comma_ = true;
  }

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace opprof
