#include "adapters/cpython/code_owners.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include "base/single_writer.h"
#include "base/text.h"

namespace opprof::python {
namespace {

// Replaced whole and never freed, so that a thread without the GIL may read it.
struct OwnerRules {
  std::vector<std::string> library_prefixes;
  std::vector<std::string> package_folders;
  std::vector<std::string> own_packages;
  std::string profiler_folder;
  std::string launcher_file;
  const OwnerRules* earlier = nullptr;  // keeps it reachable for leak checkers
};

// A list that only grows at its head, for the same reason.
struct SentCode {
  CodeName code;
  const SentCode* next;
  int count;
};

SingleWriter<const OwnerRules*> owner_rules{new OwnerRules};
SingleWriter<const SentCode*> sent_code;
SingleWriter<uint32_t> rules_version{1};

template <class Value>
void change_rule(Value OwnerRules::* rule, const Value& value) {
  const OwnerRules* const before = owner_rules.get();
  if (before->*rule == value) return;
  auto* const changed = new OwnerRules(*before);
  changed->*rule = value;
  changed->earlier = before;
  owner_rules.set(changed);
  rules_version.add(1);
}

// A library's own tests use it as any program does.
bool is_under(std::string_view file, std::string_view prefix) {
  return !prefix.empty() && starts_with(file, prefix) &&
         file.find("/tests/", prefix.size() - 1) == std::string_view::npos;
}

// Where the part of `file` below a folder of installed code begins, or 0 if it is in none.
size_t package_path_at(std::string_view file) {
  size_t at = 0;
  for (const std::string& folder : owner_rules.get()->package_folders) {
    if (starts_with(file, folder)) at = std::max(at, folder.size());
  }
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t found = file.rfind(folder); found != std::string_view::npos)
      at = std::max(at, found + folder.size());
  }
  return at;
}

CodeOwner::Origin origin_of(const CodeName& code) {
  const OwnerRules& rules = *owner_rules.get();
  const std::string_view file = code.file;
  if (file == rules.launcher_file) return CodeOwner::kLauncher;
  if (starts_with(file, "<frozen importlib")) return CodeOwner::kImporter;
  if (is_under(file, rules.profiler_folder)) return CodeOwner::kProfiler;
  for (const std::string& prefix : rules.library_prefixes) {
    if (is_under(file, prefix)) return CodeOwner::kArrayLibrary;
  }
  // dataclasses and attrs compile methods such as __init__ from text that no user has seen.
  const bool is_generated = starts_with(file, "<") && starts_with(code.function, "__") &&
                            file != kSentCodeFile && !starts_with(file, "<ipython");
  const bool is_installed = is_under(file, file.substr(0, package_path_at(file)));
  return is_installed || is_generated || starts_with(file, "<frozen ") ? CodeOwner::kPackage
                                                                       : CodeOwner::kUser;
}

bool is_in_own_package(const std::string& file, bool is_array_library) {
  const std::string path = package_path_of(file);
  const auto& names = owner_rules.get()->own_packages;
  return std::any_of(names.begin(), names.end(), [&](std::string name) {
    if (name == "all") return !is_array_library;
    std::replace(name.begin(), name.end(), '.', '/');
    return starts_with(path, name + "/") || path == name + ".py";
  });
}

}  // namespace

CodeOwner owner_of(const CodeName& code) {
  const CodeOwner::Origin origin = origin_of(code);
  if (origin == CodeOwner::kPackage)
    return {origin, code.function == "forward" || is_in_own_package(code.file, false)};
  if (origin == CodeOwner::kArrayLibrary) return {origin, is_in_own_package(code.file, true)};
  const bool is_users = origin == CodeOwner::kUser;
  return {origin, is_users, is_users && code.file != "<string>"};
}

uint32_t code_owners_version() { return rules_version.get(); }

std::string package_path_of(const std::string& file) {
  if (starts_with(file, "<frozen ")) return file;
  const size_t at = package_path_at(file);
  return at != 0 ? file.substr(at) : std::string();
}

std::string true_file_of(const CodeName& code) {
  if (code.file != kSentCodeFile) return code.file;
  for (const SentCode* sent = sent_code.get(); sent != nullptr; sent = sent->next) {
    if (sent->code.first_line == code.first_line && sent->code.function == code.function)
      return sent->code.file;
  }
  return code.file;
}

void note_file_of_sent_code(const CodeName& code, const std::string& file) {
  constexpr int kMostSentFunctions = 4096;
  const SentCode* const head = sent_code.get();
  const int count = head != nullptr ? head->count : 0;
  if (count >= kMostSentFunctions || true_file_of(code) == file) return;
  sent_code.set(new SentCode{{file, code.function, code.first_line}, head, count + 1});
  rules_version.add(1);
}

void add_library_prefix(const std::string& prefix) {
  std::vector<std::string> prefixes = owner_rules.get()->library_prefixes;
  if (std::find(prefixes.begin(), prefixes.end(), prefix) == prefixes.end()) prefixes.push_back(prefix);
  change_rule(&OwnerRules::library_prefixes, prefixes);
}

void set_launcher_file(const std::string& path) { change_rule(&OwnerRules::launcher_file, path); }

void set_folders(const std::vector<std::string>& package_folders, const std::string& profiler_folder) {
  change_rule(&OwnerRules::package_folders, package_folders);
  change_rule(&OwnerRules::profiler_folder, profiler_folder);
}

void set_own_packages(const std::vector<std::string>& names) {
  change_rule(&OwnerRules::own_packages, names);
}

std::string to_utf8(PyObject* text) {
  return to_utf8(static_cast<int>(PyUnicode_KIND(text)), PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text));
}

std::string to_utf8(int kind, const void* data, Py_ssize_t length) {
  std::string bytes;
  for (Py_ssize_t at = 0; at < length; ++at) {
    const Py_UCS4 point = PyUnicode_READ(kind, data, at);
    if (point < 0x80) {
      bytes += static_cast<char>(point);
    } else if (Py_UNICODE_IS_SURROGATE(point)) {
      std::array<char, 8> escape{};
      bytes.append(escape.data(), std::snprintf(escape.data(), escape.size(), "\\u%04x", point & 0xFFFFU));
    } else {
      unsigned tail = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
      bytes += static_cast<char>((0xFF80U >> tail) | (point >> (6 * tail)));
      while (tail-- > 0) bytes += static_cast<char>(0x80U | ((point >> (6 * tail)) & 0x3FU));
    }
  }
  return bytes;
}

}  // namespace opprof::python
