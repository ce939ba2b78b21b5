#include "adapters/ggml/command_line.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string_view>

namespace opprof::ggml {
namespace {

constexpr size_t kLongestWord = 200;

// Reports are pasted in public. `-hft` is llama.cpp's short form of `--hf-token`.
bool takes_secret(std::string_view option) {
  const std::string_view last = option.substr(option.find_last_of("-_") + 1);
  return option.substr(0, 1) == "-" &&
         (last == "key" || last == "token" || last == "password" || last == "secret" || last == "hft");
}

std::string for_shell(std::string word) {
  if (word.size() > kLongestWord) {
    size_t end = kLongestWord;
    while (end > 0 && (static_cast<unsigned char>(word[end]) & 0xC0U) == 0x80) --end;
    word = word.substr(0, end) + "...";
  }
  if (!word.empty() && word.find_first_of(" \t\n!\"#$&'()*;<>?[\\]^`{|}~") == std::string::npos) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

}  // namespace

std::vector<std::string> command_line() {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen("/proc/self/cmdline", "re"), std::fclose);
  std::vector<std::string> words(1);
  for (int letter = 0; file && (letter = std::fgetc(file.get())) != EOF;) {
    if (letter == 0) words.emplace_back();
    if (letter != 0) words.back() += static_cast<char>(letter);
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string shown_command(const std::vector<std::string>& words) {
  std::string text;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string option = words[at].substr(0, words[at].find('='));
    text += at == 0 ? "" : " ";
    if (at > 0 && takes_secret(words[at - 1])) {
      text += "HIDDEN";
    } else {
      text += option != words[at] && takes_secret(option) ? option + "=HIDDEN" : for_shell(words[at]);
    }
  }
  return text;
}

}  // namespace opprof::ggml
