#include "adapters/ggml/about_run.h"

#include <dlfcn.h>

#include <set>
#include <utility>

#include "adapters/ggml/command_line.h"
#include "opprof_about.h"

namespace opprof::ggml {
namespace {

bool is_first_mention(const std::string& subject) {
  thread_local uint32_t epoch = 0;
  thread_local std::set<std::string> mentioned;
  if (const uint32_t now = opprof_epoch(); std::exchange(epoch, now) != now) mentioned.clear();
  return mentioned.insert(subject).second;
}

std::string with_commit(const std::string& version, const char* commit) {
  const bool is_known = commit != nullptr && *commit != '\0' && std::string_view(commit) != "unknown";
  return is_known ? version + " (" + commit + ")" : version;
}

// Only a llama.cpp whose common code is a shared library tells its number, and a shallow clone's is 1.
std::string build_of(const Library& ggml) {
  const auto* number = static_cast<const int*>(dlsym(RTLD_DEFAULT, "LLAMA_BUILD_NUMBER"));
  const auto* commit = static_cast<const char* const*>(dlsym(RTLD_DEFAULT, "LLAMA_COMMIT"));
  const std::string version = ggml.version == nullptr ? "" : std::string("ggml ") + ggml.version();
  if (number != nullptr && *number > 1 && commit != nullptr) {
    return with_commit("llama.cpp " + std::to_string(*number), *commit) + (version.empty() ? "" : ", ") +
           version;
  }
  return ggml.commit == nullptr ? version : with_commit(version, ggml.commit());
}

}  // namespace

void describe_program(const Library& ggml) {
  if (!is_first_mention("")) return;
  if (const std::string build = build_of(ggml); !build.empty()) opprof_about("Build", build.c_str());
  if (const std::string command = shown_command(command_line()); !command.empty())
    opprof_about("Command", command.c_str());
}

void describe_backend(const Library& ggml, Backend* backend) {
  if (backend == nullptr || !is_first_mention(ggml.backend_name(backend))) return;
  if (BackendDevice* device = ggml.backend_get_device(backend))
    opprof_about(ggml.backend_name(backend), ggml.device_description(device));
}

void describe_model(const std::string& description) {
  if (is_first_mention(description)) opprof_about("Model", description.c_str());
}

}  // namespace opprof::ggml
