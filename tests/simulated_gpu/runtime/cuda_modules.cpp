// The kernels of a cubin from the real NVRTC. Each has a section that lists its parameters' sizes.
#include <cstring>

#include "elf_image.h"
#include "front_end.h"

namespace sim {

struct Module {
  std::map<std::string, Kernel> kernels;
};

namespace {

constexpr std::string_view kInfoSectionPrefix = ".nv.info.";
constexpr std::uint8_t kSizedFormat = 4;
constexpr std::uint8_t kParameterInfo = 0x17;
constexpr int kParameterSizeShift = 18;

struct InfoHeader {
  std::uint8_t format, attribute;
  std::uint16_t bytes;
};

struct ParameterInfo {
  std::uint32_t index;
  std::uint16_t ordinal, offset;
  std::uint32_t size_and_flags;
};

std::vector<bool> read_parameters(const char* at, const char* end) {
  std::vector<bool> may_be_pointer;
  while (at < end) {
    InfoHeader header;
    std::memcpy(&header, at, sizeof header);
    at += sizeof header;
    if (header.format != kSizedFormat) continue;
    if (header.attribute == kParameterInfo) {
      ParameterInfo parameter;
      std::memcpy(&parameter, at, sizeof parameter);
      if (may_be_pointer.size() <= parameter.ordinal) may_be_pointer.resize(parameter.ordinal + 1);
      may_be_pointer[parameter.ordinal] = parameter.size_and_flags >> kParameterSizeShift >= sizeof(Address);
    }
    at += header.bytes;
  }
  return may_be_pointer;
}

}  // namespace

Status load_module(Module** module, const void* image) {
  return logged("module_load", [&](Call& call) -> Status {
    if (call.device == kNoContext) return kInvalidContext;
    if (std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) != 0) return kInvalidImage;
    const ElfImage cubin(image);
    *module = new Module;
    for (const Elf64_Shdr& section : cubin.sections()) {
      if (!cubin.name(section).starts_with(kInfoSectionPrefix)) continue;
      const std::string name(cubin.name(section).substr(kInfoSectionPrefix.size()));
      const char* info = cubin.contents(section);
      (*module)->kernels[name] = {name.starts_with("_Z") ? kernel_from_symbol(name.c_str()).name : name,
                                  read_parameters(info, info + section.sh_size)};
    }
    return kSuccess;
  });
}

Status find_function(const Kernel** kernel, Module* module, const char* name) {
  const auto found = module->kernels.find(name);
  return found == module->kernels.end() ? kNotFound : give(kernel, &found->second);
}

Status unload_module(Module* module) {
  delete module;
  return kSuccess;
}

}  // namespace sim
