#include "platform/loaded_object.h"

#include <link.h>

#include <algorithm>

namespace opprof::system {

LoadedObject find_loaded_object(const void* address, std::string_view path) {
  struct Search {
    const void* address;
    std::string_view path;
    LoadedObject found;
  } search{address, path, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* context) {
    auto& wanted = *static_cast<Search*>(context);
    LoadedObject object{UINTPTR_MAX, 0};
    std::for_each(info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum, [&](const auto& segment) {
      if (segment.p_type != PT_LOAD) return;
      object.begin = std::min<uintptr_t>(object.begin, info->dlpi_addr + segment.p_vaddr);
      object.end = std::max<uintptr_t>(object.end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
    });
    if (wanted.address != nullptr ? !object.holds(wanted.address) : wanted.path != info->dlpi_name) return 0;
    wanted.found = object;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace opprof::system
