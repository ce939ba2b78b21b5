#include "platform/redirection.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace opprof::system {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers.

uintptr_t page_of(uintptr_t address) { return address & ~(static_cast<uintptr_t>(getpagesize()) - 1); }

bool holds_function_address(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
#ifdef __aarch64__
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#endif
}

void find_slots(const dl_phdr_info& object, std::string_view symbol, std::vector<Redirection::Slot>& slots) {
  std::map<Elf64_Sxword, uintptr_t> dynamic;
  std::pair<uintptr_t, uintptr_t> read_only;
  for (const Elf64_Phdr* segment = object.dlpi_phdr; segment < object.dlpi_phdr + object.dlpi_phnum;
       ++segment) {
    const uintptr_t begin = object.dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_RELRO) read_only = {page_of(begin), page_of(begin + segment->p_memsz)};
    if (segment->p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(begin); entry->d_tag != DT_NULL; ++entry)
      dynamic[entry->d_tag] = entry->d_un.d_val;
  }
  // glibc has added the object's address to these, and musl has not.
  const auto table = [&](int tag) {
    return dynamic[tag] + (dynamic[tag] < object.dlpi_addr ? object.dlpi_addr : 0);
  };
  const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(table(DT_SYMTAB));
  const auto* const names = reinterpret_cast<const char*>(table(DT_STRTAB));
  for (const auto& [tag, size_tag] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const auto* const relocations = reinterpret_cast<const Elf64_Rela*>(table(tag));
    const size_t count = dynamic[size_tag] / sizeof(Elf64_Rela);
    for (const Elf64_Rela* each = relocations; each < relocations + count; ++each) {
      if (!holds_function_address(*each) || symbol != names + symbols[ELF64_R_SYM(each->r_info)].st_name)
        continue;
      const uintptr_t address = object.dlpi_addr + each->r_offset;
      slots.push_back({reinterpret_cast<void**>(address), *reinterpret_cast<void**>(address),
                       read_only.first <= address && address < read_only.second});
    }
  }
}

bool write_slot(const Redirection::Slot& slot, void* value) {
  void* const page = reinterpret_cast<void*>(page_of(reinterpret_cast<uintptr_t>(slot.address)));
  if (slot.is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot.address, value, __ATOMIC_RELEASE);
  if (slot.is_read_only) mprotect(page, 1, PROT_READ);
  return true;
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

Redirection::Redirection(std::string_view file_prefix, std::string_view symbol, void* hook) : hook_(hook) {
  std::vector<Slot> found;
  auto visit = [&](const dl_phdr_info& object) {
    const std::string_view path = object.dlpi_name;
    if (path.substr(path.rfind('/') + 1, file_prefix.size()) == file_prefix)
      find_slots(object, symbol, found);
  };
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* context) {
        (*static_cast<decltype(visit)*>(context))(*object);
        return 0;
      },
      &visit);
  for (const Slot& slot : found) {
    if (write_slot(slot, hook)) slots_.push_back(slot);
  }
}

Redirection::~Redirection() {
  // Another tool may have put its own hook in front of ours since.
  for (const Slot& slot : slots_) {
    if (*slot.address == hook_) write_slot(slot, slot.original);
  }
}

}  // namespace opprof::system
