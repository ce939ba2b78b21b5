#include "activity/cupti.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "platform/libraries.h"

namespace opprof::cupti {
namespace {

constexpr int kOldestCuda = 12;
constexpr int kNewestCuda = 13;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::string file_name(int cuda) { return "libcupti.so." + std::to_string(cuda); }

// Wheels come first. If PyTorch is imported later, it will be given whichever copy has this name.
std::vector<std::string> places_of(int cuda, const std::vector<std::string>& package_folders) {
  const std::string name = file_name(cuda);
  const std::string in_wheel = cuda == 12 ? "/nvidia/cuda_cupti/lib/" : "/nvidia/cu13/lib/";
  std::vector<std::string> places;
  places.reserve(package_folders.size());
  for (std::string folder : package_folders) places.push_back(folder.append(in_wheel).append(name));
  places.push_back(name);
  for (const std::string& toolkit :
       {variable("CUDA_HOME"), variable("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    for (const char* folder : {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"})
      places.push_back(std::string(toolkit).append(folder).append(name));
  }
  return places;
}

system::Library search(const std::vector<std::string>& package_folders, int newest_cuda) {
  if (const std::string given = variable("OPPROF_CUPTI"); !given.empty()) {
    system::Library found = system::load_library({given.c_str()});
    if (found.handle == nullptr) throw DeviceError("OPPROF_CUPTI does not load (" + found.failure + ")");
    return found;
  }
  // A second copy in one process could not attach to the driver.
  for (int cuda = kNewestCuda; cuda >= kOldestCuda; --cuda) {
    if (system::is_library_loaded(file_name(cuda).c_str()))
      return system::load_library({file_name(cuda).c_str()});
  }
  if (newest_cuda < kOldestCuda) throw DeviceError("the driver is older than CUDA 12");
  for (int cuda = std::min(newest_cuda, kNewestCuda); cuda >= kOldestCuda; --cuda) {
    for (const std::string& place : places_of(cuda, package_folders)) {
      if (system::Library found = system::load_library({place.c_str()}); found.handle != nullptr)
        return found;
    }
  }
  throw DeviceError(std::string("CUPTI was not found; pip install nvidia-cuda-cupti") +
                    (newest_cuda == 12 ? "-cu12" : ""));
}

}  // namespace

const Library& Library::find(const std::vector<std::string>& package_folders, int newest_cuda) {
  // A failure is not kept: the program may import a package that brings the library.
  static std::atomic<const Library*> loaded{nullptr};
  if (loaded == nullptr) loaded = new Library(search(package_folders, newest_cuda));
  return *loaded;
}

Library::Library(const system::Library& found)
    : name(found.name),
      handle(found.handle),
      enabled_kinds(
          reinterpret_cast<EnabledKinds*>(system::find_symbol(handle, "cuptiActivityGetEnabledKinds"))) {}

void* Library::address_of(const char* symbol) const {
  void* const address = system::find_symbol(handle, symbol);
  if (address == nullptr) throw DeviceError(name + " has no " + symbol);
  return address;
}

void Library::check(Result result, const char* call) const {
  if (result == kSuccess) return;
  const char* text = nullptr;
  result_text.call(result, &text);
  throw DeviceError(std::string(call) + " failed: " + (text != nullptr ? text : "unknown error") + " (" +
                    std::to_string(result) + ")");
}

}  // namespace opprof::cupti
