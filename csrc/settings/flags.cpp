#include "settings/flags.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"
#include "core/options.h"

namespace opprof::settings {
namespace {

int parse_switch(const std::string& word) {
  if (word == "1" || word == "true" || word == "yes" || word == "on") return 1;
  if (word == "0" || word == "false" || word == "no" || word == "off") return 0;
  throw std::invalid_argument("give 0 or 1");
}

int parse_number(const Option& option, std::string word) {
  const bool may_be_auto = option.kind == Option::Kind::kNumberOrAuto;
  if (may_be_auto && word == "auto") return Options::kAutoRerun;
  // Python's int() allows a plus sign and underscores.
  if (word[0] == '+') word.erase(0, 1);
  word.erase(std::remove(word.begin(), word.end(), '_'), word.end());
  if (word.empty() || word.find_first_not_of("0123456789") != std::string::npos)
    throw std::invalid_argument(std::string("give a whole number from 0 up") +
                                (may_be_auto ? ", or \"auto\"" : ""));
  if (word.size() <= 9 && std::stoi(word) <= option.most) return std::stoi(word);
  std::string most = std::to_string(option.most);
  for (size_t end = most.size(); end > 3; end -= 3) most.insert(end - 3, ",");
  throw std::invalid_argument("the most is " + most);
}

int parse_gpu_timer(const std::string& word) {
  const auto* const found = std::find(kGpuTimerNames.begin(), kGpuTimerNames.end(), word);
  if (found == kGpuTimerNames.end()) throw std::invalid_argument(R"(give "auto", "activity" or "events")");
  return static_cast<int>(found - kGpuTimerNames.begin());
}

}  // namespace

std::optional<int> parse_flag(const std::string& name, const std::string& text) {
  std::string word = lower_case(text);
  word.erase(0, word.find_first_not_of(" \t\r\n"));
  word.erase(word.find_last_not_of(" \t\r\n") + 1);
  if (name == "enable") return parse_switch(word);
  const Option* const option = option_named(name);
  if (option == nullptr) return std::nullopt;
  if (option->kind == Option::Kind::kSwitch) return parse_switch(word);
  return option->kind == Option::Kind::kGpuTimer ? parse_gpu_timer(word) : parse_number(*option, word);
}

}  // namespace opprof::settings
