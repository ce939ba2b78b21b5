#include "adapters/cpython/remote_code.h"

#include <cstring>
#include <vector>

#include "adapters/cpython/embedder.h"
#include "platform/sampling.h"

namespace opprof::python {
namespace {

// A long run meets ever more of a large library's lines. Past this many, samples get a line that is known
// already, further out, so that memory stays flat.
constexpr int kMostPackageLines = 1'500;

// A freed object may keep its type, but its count of references becomes 0 or the allocator's pointer.
bool is_alive(const PyObject& copy) {
  uint64_t count = 0;
  std::memcpy(&count, &copy, sizeof(count));
  return static_cast<uint32_t>(count) != 0 && static_cast<uint16_t>(count >> 32U) == 0;
}

bool read_code(const PyCodeObject* address, PyCodeObject& copy) {
  if (!system::read_memory(address, copy)) return false;
  PyObject header;
  std::memcpy(&header, &copy, sizeof(header));
  return header.ob_type == &PyCode_Type && is_alive(header);
}

std::optional<std::string> read_text(const PyObject* address) {
  constexpr Py_ssize_t kLongestName = 65'536;
  const auto* const short_form = reinterpret_cast<const PyASCIIObject*>(address);
  const auto* const long_form = reinterpret_cast<const PyUnicodeObject*>(address);
  PyASCIIObject text{};
  if (!system::read_memory(short_form, text) || text.length < 0 || text.length > kLongestName)
    return std::nullopt;
  const unsigned kind = text.state.kind;
  if (kind != 1 && kind != 2 && kind != 4) return std::nullopt;
  const void* data = &long_form->data;
  if (text.state.compact == 0) {
    if (!system::read_memory({{data, static_cast<void*>(&data), sizeof(data)}})) return std::nullopt;
  } else if (text.state.ascii != 0) {
    data = short_form + 1;
  }
  std::vector<Py_UCS4> letters(((text.length * kind) / sizeof(Py_UCS4)) + 1);
  if (!system::read_memory({{data, letters.data(), static_cast<size_t>(text.length) * kind}}))
    return std::nullopt;
  return to_utf8(static_cast<int>(kind), letters.data(), text.length);
}

std::optional<CodeName> read_name(const PyCodeObject& copy) {
  std::optional<std::string> file = read_text(copy.co_filename);
  std::optional<std::string> function = read_text(copy.co_name);
  if (!file || !function) return std::nullopt;
  return CodeName{std::move(*file), std::move(*function), copy.co_firstlineno};
}

// The line table's format changes between versions, so CPython decodes it, from a copy.
std::optional<int> read_line(const PyCodeObject* address, PyCodeObject& copy, int offset, uint32_t deaths) {
  constexpr Py_ssize_t kLongestTable = 1 << 26;
  PyVarObject header{};
  if (!system::read_memory(reinterpret_cast<const PyVarObject*>(copy.co_linetable), header) ||
      header.ob_base.ob_type != &PyBytes_Type || header.ob_size < 0 || header.ob_size > kLongestTable) {
    return std::nullopt;
  }
  const size_t bytes = offsetof(PyBytesObject, ob_sval) + static_cast<size_t>(header.ob_size);
  std::vector<uint64_t> table((bytes / sizeof(uint64_t)) + 2);
  if (!system::read_memory({{copy.co_linetable, table.data(), bytes}})) return std::nullopt;
  if (code_deaths.near(address) != deaths) return std::nullopt;
  // The memory may have been reused between the two reads, and the decoder trusts the size in the copy.
  std::memcpy(table.data(), &header, sizeof(header));
  copy.co_linetable = reinterpret_cast<PyObject*>(table.data());
  // Under a tracer these point to further tables, which were not copied.
#if PY_VERSION_HEX >= 0x030C0000
  copy._co_monitoring = nullptr;
#elif PY_VERSION_HEX >= 0x030B0000
  copy._co_linearray = nullptr;
#endif
  return PyCode_Addr2Line(&copy, offset);
}

std::optional<RemoteCode> describe_code(const PyCodeObject* address, uint32_t deaths) {
  PyCodeObject copy;
  std::optional<CodeName> name = read_code(address, copy) ? read_name(copy) : std::nullopt;
  if (!name || code_deaths.near(address) != deaths) return std::nullopt;
  name->file = true_file_of(*name);
#if PY_VERSION_HEX >= 0x030B0000
  return RemoteCode{owner_of(*name), 2 * static_cast<int>(copy.ob_base.ob_size), 2 * copy._co_firsttraceable,
                    copy.co_nlocalsplus + copy.co_stacksize, deaths};
#else
  return RemoteCode{owner_of(*name), INT_MAX, 0, 0, deaths};
#endif
}

}  // namespace

std::optional<RemoteCode> RemoteCodes::find(const PyCodeObject* address) {
  const uint32_t deaths = code_deaths.near(address);
  if (const RemoteCode* known = codes_.find({address}, deaths)) return *known;
  const std::optional<RemoteCode> code = describe_code(address, deaths);
  if (code) codes_.put({address}, deaths, *code);
  return code;
}

Site RemoteCodes::site_of(const RunningFrame& frame, int offset, StackId inner) {
  constexpr Site kSkipped{{CodeOwner::kArrayLibrary, false}, 0};
  const std::optional<RemoteCode> code = find(frame.code);
  if (!code) return kSkipped;
  if (offset == SiteKey::kAnywhere || !code->owner.is_shown()) return {code->owner, 0};
  const SiteKey key{frame.code, offset, inner};
  if (const Site* known = sites_.find(key, code->deaths)) return *known;
  const bool is_package_line = !code->owner.has_users_lines && (offset & SiteKey::kAsUsersLine) == 0;
  if (is_package_line && package_lines_ >= kMostPackageLines) return {code->owner, 0};

  PyCodeObject copy;
  const std::optional<CodeName> name = read_code(frame.code, copy) ? read_name(copy) : std::nullopt;
  const std::optional<int> line =
      name ? read_line(frame.code, copy, frame.offset, code->deaths) : std::nullopt;
  if (!name || !line) return kSkipped;
  package_lines_ += is_package_line ? 1 : 0;
  return sites_.put(key, code->deaths, describe_site(key, *name, [&](int /*offset*/) { return *line; }));
}

}  // namespace opprof::python
