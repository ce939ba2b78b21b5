// Launches, and what a kernel's signature tells of the pointers among its arguments.
#include <cxxabi.h>

#include <cstdlib>
#include <cstring>

#include "simulator.h"

namespace sim {
namespace {

int nesting_change(char c) {
  if (c == '<' || c == '(' || c == '{') return 1;
  return c == '>' || c == ')' || c == '}' ? -1 : 0;
}

// A CArray and the iterators of CUB and Thrust begin with their data pointer.
bool starts_with_pointer(const std::string& type) {
  for (const char* sign : {"*", "[", "CArray", "device_ptr"}) {
    if (type.find(sign) != std::string::npos) return true;
  }
  // The kernels of cupy.random.Generator take their pointers as integers.
  return type == "long" || type == " long";
}

// "void cub::Kernel<int>" becomes "cub::Kernel".
std::string plain_name(const std::string& declaration) {
  std::string name;
  int depth = 0;
  for (const char c : declaration) {
    if (depth == 0 && nesting_change(c) == 0) name += c;
    depth += nesting_change(c);
  }
  return name.starts_with("void ") ? name.substr(5) : name;
}

Nanoseconds kernel_duration_ns(const std::string& name) {
  Nanoseconds duration_ns = state().settings.kernel_ns;
  for (const auto& [part, named_ns] : state().settings.kernel_ns_by_name) {
    if (name.find(part) != std::string::npos) duration_ns = named_ns;
  }
  return duration_ns;
}

// The call is described before a fault can strike, so that the log tells which launch failed.
Status submit(Call& call, Handle handle) {
  const auto run = [&]() -> Status {
    Stream* stream;
    const Status stream_status = use_stream(handle, call, stream);
    TRY(injected_fault(call.kind));
    TRY(stream_status);
    if (this_thread().device == kNoContext) return kInvalidContext;
    if (stream->device != this_thread().device) return kInvalidHandle;
    return enqueue(*stream, call, kernel_duration_ns(call.name));
  };
  return end_call(call, run());
}

}  // namespace

// `parameters` begins after the opening bracket, and may run on past the closing one.
Kernel kernel_from_signature(std::string name, const std::string& parameters) {
  Kernel kernel{.name = std::move(name)};
  std::string type;
  int depth = 0;
  for (const char c : parameters) {
    depth += nesting_change(c);
    if (depth < 0 || (depth == 0 && c == ',')) {
      kernel.may_be_pointer.push_back(starts_with_pointer(type));
      type.clear();
      if (depth < 0) break;
    } else {
      type += c;
    }
  }
  return kernel;
}

Kernel kernel_from_symbol(const char* mangled) {
  char* demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  if (demangled == nullptr) return {.name = mangled};
  std::string declaration = demangled;
  std::free(demangled);
  std::size_t open = declaration.rfind(')');
  if (open == std::string::npos) return {.name = declaration};
  for (int depth = 1; depth > 0 && open > 0;) {
    const char c = declaration[--open];
    depth += static_cast<int>(c == ')') - static_cast<int>(c == '(');
  }
  return kernel_from_signature(plain_name(declaration.substr(0, open)), declaration.substr(open + 1));
}

Status launch(const Kernel* kernel, void** arguments, Handle stream) {
  Call call = begin_call("launch");
  if (kernel == nullptr) return end_call(call, kInvalidHandle);
  call.name = kernel->name;
  for (std::size_t i = 0; arguments != nullptr && i < kernel->may_be_pointer.size(); ++i) {
    if (!kernel->may_be_pointer[i]) continue;
    Address address;
    std::memcpy(&address, arguments[i], sizeof address);
    note_pointer(call, address);
  }
  return submit(call, stream);
}

Status launch_library(const char* kind, Handle stream, std::initializer_list<Address> pointers) {
  Call call = begin_call(kind);
  call.name = call.api;
  for (const Address address : pointers) note_pointer(call, address);
  return submit(call, stream);
}

}  // namespace sim
