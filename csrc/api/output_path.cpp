#include "api/output_path.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "platform/system.h"

namespace opprof::api {
namespace {

namespace fs = std::filesystem;

// Words of "pid:checksum of a path".
constexpr const char* kClaimsVariable = "OPPROF_OUTPUT_CLAIMS";

std::string variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::string rank() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    std::string value = variable(name);
    if (!value.empty() && value.find_first_not_of("0123456789") == std::string::npos) return value;
  }
  return "0";
}

// zlib's CRC-32, in hexadecimal.
std::string checksum(const fs::path& path) {
  std::error_code ignored;
  const std::string real = fs::weakly_canonical(path, ignored);
  uint32_t crc = ~0U;
  for (const char letter : real) {
    crc ^= static_cast<unsigned char>(letter);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xEDB88320U : 0U);
  }
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::hex << ~crc;
  return text.str();
}

}  // namespace

OutputPath::OutputPath(const std::string& pattern)
    : pattern_(pattern.rfind("~/", 0) == 0 ? variable("HOME") + pattern.substr(1) : pattern),
      folder_(fs::current_path()) {}

void OutputPath::claim() {
  claim_ = std::to_string(system::process_id()) + ":" + checksum(path());
  const std::string claims = variable(kClaimsVariable) + " " + claim_;
  setenv(kClaimsVariable, claims.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): only when an output is set
}

std::string OutputPath::path() const {
  const std::string pid = std::to_string(system::process_id());
  std::string name;
  for (size_t at = 0; at < pattern_.size(); ++at) {
    const char field = pattern_[at] == '%' ? pattern_[at + 1] : '\0';
    if (field == 'p' || field == 'r') {
      name += field == 'p' ? pid : rank();
    } else {
      name += pattern_[at];
    }
    if (field == 'p' || field == 'r' || field == '%') ++at;
  }

  fs::path path = fs::path(folder_) / name;
  const std::string ours = checksum(path);
  std::istringstream claims(claim_ + " " + variable(kClaimsVariable));
  for (std::string claim; claims >> claim;) {
    const size_t colon = claim.find(':');
    if (claim.substr(0, colon) == pid || claim.substr(colon + 1) != ours) continue;
    return path.replace_extension(pid + path.extension().string());
  }
  return path;
}

}  // namespace opprof::api
