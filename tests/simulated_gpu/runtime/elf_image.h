// Reads the sections and symbols of an ELF file in memory: a cubin, or one of CuPy's extension modules.
#pragma once

#include <elf.h>

#include <span>
#include <string_view>

namespace sim {

class ElfImage {
 public:
  explicit ElfImage(const void* image) : bytes_(static_cast<const char*>(image)) {}

  std::span<const Elf64_Shdr> sections() const {
    return {reinterpret_cast<const Elf64_Shdr*>(bytes_ + header().e_shoff), header().e_shnum};
  }

  const char* contents(const Elf64_Shdr& section) const { return bytes_ + section.sh_offset; }

  std::string_view name(const Elf64_Shdr& section) const {
    return contents(sections()[header().e_shstrndx]) + section.sh_name;
  }

  // Local functions too, which the dynamic linker does not know.
  template <typename Visit>
  void for_each_function(Visit visit) const {
    for (const Elf64_Shdr& section : sections()) {
      if (section.sh_type != SHT_SYMTAB) continue;
      const char* names = contents(sections()[section.sh_link]);
      const auto* first = reinterpret_cast<const Elf64_Sym*>(contents(section));
      for (const Elf64_Sym& symbol : std::span(first, section.sh_size / sizeof(Elf64_Sym))) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size)
          visit(names + symbol.st_name, symbol);
      }
    }
  }

 private:
  const Elf64_Ehdr& header() const { return *reinterpret_cast<const Elf64_Ehdr*>(bytes_); }

  const char* bytes_;
};

}  // namespace sim
