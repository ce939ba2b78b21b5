#include "settings/output_path.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/text.h"
#include "platform/system.h"

namespace opprof::settings {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDigits = "0123456789";
constexpr size_t kMostDigits = 9;

// The variables in which each launcher gives the rank and the number of ranks. SLURM_NTASKS would not do:
// a batch script has it too, and is one process.
constexpr std::array<std::pair<const char*, const char*>, 5> kLaunchers{{
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}};

std::optional<int> number_in(const std::string& text) {
  const bool is_number =
      !text.empty() && text.size() <= kMostDigits && text.find_first_not_of(kDigits) == std::string::npos;
  return is_number ? std::optional(std::stoi(text)) : std::nullopt;
}

// The one rank that keeps a name which all may have been given. The program may have numbered the name
// itself.
int rank_that_keeps(const std::string& pattern, const JobRank& job) {
  const std::string head = pattern.substr(0, pattern.find_last_of(kDigits) + 1);
  const int last_number = number_in(head.substr(head.find_last_not_of(kDigits) + 1)).value_or(0);
  return last_number < job.world_size ? last_number : 0;
}

// zlib's CRC-32 of the real path, in hexadecimal.
std::string checksum(const std::string& path) {
  std::error_code ignored;
  const std::string real = fs::weakly_canonical(system::follow_links(path), ignored);
  uint32_t crc = ~0U;
  for (const char letter : real) {
    crc ^= static_cast<unsigned char>(letter);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xEDB88320U : 0U);
  }
  std::array<char, 8> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), ~crc, 16).ptr};
}

bool is_own(const std::string& claim) {
  return starts_with(claim, std::to_string(system::process_id()) + ":");
}

}  // namespace

std::string variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

JobRank launcher_rank() {
  for (const auto& [rank_variable, size_variable] : kLaunchers) {
    const std::optional<int> rank = number_in(variable(rank_variable));
    const std::optional<int> size = number_in(variable(size_variable));
    if (rank) return {rank, size > rank ? size : std::nullopt};
  }
  return {};
}

std::string Output::filled() const {
  std::string name;
  size_t at = 0;
  if (pattern[0] == '~') {
    const std::string first = pattern.substr(0, pattern.find('/'));
    name = system::home_folder(first.substr(1));
    if (!name.empty()) at = first.size();
  }
  for (; at < pattern.size(); ++at) {
    const char field = pattern[at] == '%' ? pattern[at + 1] : '\0';
    if (field == 'p' || field == 'r') {
      name += std::to_string(field == 'p' ? pid : job.rank.value_or(0));
    } else {
      name += pattern[at];
    }
    if (field == 'p' || field == 'r' || field == '%') ++at;
  }
  return fs::path(current_folder) / name;
}

bool Output::is_folder() const {
  std::error_code ignored;
  return has_extension(pattern, "/") || fs::is_directory(filled(), ignored);
}

bool Output::has_field(char letter) const {
  for (size_t at = pattern.find('%'); at != std::string::npos; at = pattern.find('%', at + 2)) {
    if (pattern[at + 1] == letter) return true;
  }
  return false;
}

std::string Output::path(const std::string& claims) const {
  std::string file = filled();
  const std::string rank = "rank" + std::to_string(job.rank.value_or(0));
  if (is_folder()) {
    file = fs::path(file) / (is_one_of_many ? rank + ".json" : "main.json");
  } else if (job.has_peers() && !has_field('p') && !has_field('r') &&
             job.rank != rank_that_keeps(pattern, job)) {
    file = with_suffix(file, rank);
  }
  const std::string wanted = checksum(file);
  std::istringstream words(claims);
  for (std::string claim; words >> claim;) {
    if (!is_own(claim) && claim.substr(claim.find(':') + 1) == wanted)
      return with_suffix(file, std::to_string(system::process_id()));
  }
  return file;
}

std::string with_claim(const std::string& claims, const std::string& path) {
  // A variable that grew without end would keep the program from starting others.
  constexpr int kMostOwnClaims = 256;
  const std::string newest = std::to_string(system::process_id()) + ":" + checksum(path);
  std::vector<std::string> older;
  std::istringstream words(claims);
  for (std::string claim; words >> claim;) {
    if (claim != newest) older.push_back(claim);
  }
  auto excess = std::count_if(older.begin(), older.end(), is_own) + 1 - kMostOwnClaims;
  std::string kept;
  for (const std::string& claim : older) {
    if (!is_own(claim) || excess-- <= 0) kept += claim + " ";
  }
  return kept + newest;
}

std::string with_suffix(const std::string& path, const std::string& suffix) {
  const std::string extension =
      has_extension(path, ".trace.json") ? ".trace.json" : fs::path(path).extension();
  return std::string(path).insert(path.size() - extension.size(), "." + suffix);
}

bool has_extension(const std::string& path, const std::string& extension) {
  return path.size() >= extension.size() &&
         lower_case(path.substr(path.size() - extension.size())) == extension;
}

}  // namespace opprof::settings
