// Where a process saves its profile. Python and engines without it both follow these rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opprof::settings {

// Holds words of the form "pid:checksum of a path". A child inherits it, and so avoids its ancestors' files.
constexpr const char* kClaimsVariable = "OPPROF_OUTPUT_CLAIMS";

struct JobRank {
  std::optional<int> rank;
  std::optional<int> world_size;

  bool has_peers() const { return world_size > 1; }
};

// Empty if it is not set.
std::string variable(const std::string& name);

// From the variables of mpirun, torchrun or srun.
JobRank launcher_rank();

// The `output` flag. A relative pattern lies in `current_folder`.
struct Output {
  std::string pattern;
  std::string current_folder;
  int64_t pid = 0;  // for %p
  JobRank job;
  bool is_one_of_many = false;  // a rank or a worker

  // The pattern with ~, %p, %r and %% filled in.
  std::string filled() const;
  bool is_folder() const;
  // Whether the pattern has %p, for 'p', or %r.
  bool has_field(char letter) const;
  // The file. Where it would be another rank's, the rank is added; where another process claims it, the pid.
  std::string path(const std::string& claims) const;
};

// `claims` with this process's claim on `path` at the end.
std::string with_claim(const std::string& claims, const std::string& path);

// Puts `suffix` before the extension: run.json becomes run.rank1.json.
std::string with_suffix(const std::string& path, const std::string& suffix);

// Whether the name ends in `extension`, in any letter case.
bool has_extension(const std::string& path, const std::string& extension);

}  // namespace opprof::settings
