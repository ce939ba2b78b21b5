// A hipRTC that compiles nothing: the "code" is the source, and a kernel's parameters are read from that.
#include <cctype>
#include <cstring>

#include "front_end.h"

namespace sim {

struct Module {
  std::string source;
  std::map<std::string, Kernel> kernels;
};

namespace {

// Where the parameters of `__global__ ... name(` begin.
std::size_t find_parameters(const std::string& source, const std::string& name) {
  for (auto at = source.find(name); at != std::string::npos; at = source.find(name, at + 1)) {
    const auto open = source.find_first_not_of(" \t\n", at + name.size());
    if (at == 0 || std::isspace(source[at - 1]) == 0 || open == std::string::npos || source[open] != '(')
      continue;
    const auto keyword = source.rfind("__global__", at);
    if (keyword != std::string::npos && source.find_first_of(";{", keyword) > at) return open + 1;
  }
  return std::string::npos;
}

}  // namespace

Status load_module(Module** module, const void* image) {
  return logged("module_load",
                [&](Call&) { return give(module, new Module{static_cast<const char*>(image)}); });
}

Status find_function(const Kernel** kernel, Module* module, const char* name) {
  const std::string bare(name, std::strcspn(name, "<"));
  const std::size_t parameters = find_parameters(module->source, bare);
  if (parameters == std::string::npos) return kNotFound;
  const auto added =
      module->kernels.try_emplace(bare, kernel_from_signature(bare, module->source.substr(parameters)));
  return give(kernel, &added.first->second);
}

Status unload_module(Module* module) {
  delete module;
  return kSuccess;
}

}  // namespace sim

using namespace sim;
using Program = std::string;

EXPORT const char* hiprtcGetErrorString(Status) { return "HIPRTC_ERROR_COMPILATION"; }
EXPORT Status hiprtcVersion(int* major, int* minor) {
  *minor = 0;
  return give(major, 9);
}
EXPORT Status hiprtcCreateProgram(Program** program, const char* source, const char*, int, const char**,
                                  const char**) {
  return give(program, new Program(source));
}
EXPORT Status hiprtcDestroyProgram(Program** program) {
  delete std::exchange(*program, nullptr);
  return kSuccess;
}
// An #error at its very start is the one way to have a source refused.
EXPORT Status hiprtcCompileProgram(Program* program, int, const char**) {
  constexpr Status kCompilationFailed = 6;
  return program->starts_with("#error") ? kCompilationFailed : kSuccess;
}
EXPORT Status hiprtcGetCodeSize(Program* program, std::size_t* bytes) {
  return give(bytes, program->size() + 1);
}
EXPORT Status hiprtcGetCode(Program* program, char* code) {
  std::memcpy(code, program->c_str(), program->size() + 1);
  return kSuccess;
}
EXPORT Status hiprtcGetProgramLogSize(Program*, std::size_t* bytes) { return give(bytes, 1); }
EXPORT Status hiprtcGetProgramLog(Program*, char* log) { return give(log, '\0'); }
EXPORT Status hiprtcAddNameExpression(Program*, const char*) { return kSuccess; }
EXPORT Status hiprtcGetLoweredName(Program*, const char* expression, const char** name) {
  return give(name, expression);
}
