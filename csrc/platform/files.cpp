// Writes a file whole or not at all.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

#include "base/finally.h"
#include "platform/system.h"

namespace opprof::system {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// These give 0 or an errno.
int write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

int write_stream(const std::string& path, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return errno;
  const int error = write_all(file, text);
  close(file);
  return error;
}

// A file that `starts_unnamed` gets its name only once it is whole, so a process that is killed leaves
// nothing.
int write_new_file(const std::string& path, std::string_view text, std::optional<mode_t> mode,
                   bool starts_unnamed) {
  const int file = starts_unnamed
                       ? open((folder_of(path) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                       : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  const Finally closes([file] { close(file); });
  if (mode) fchmod(file, *mode);  // some file systems have no modes
  if (const int error = write_all(file, text); error != 0) return error;
  if (fsync(file) != 0) return errno;
  const std::string open_file = "/proc/self/fd/" + std::to_string(file);
  return !starts_unnamed ||
                 linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0
             ? 0
             : errno;
}

int replace_file(const std::string& path, std::string_view text, std::optional<mode_t> mode) {
  // Machines and containers that share a folder can have the same thread ids.
  const std::string partial =
      folder_of(path) + ".opprof-" + host_name() + "-" + std::to_string(thread_id()) + ".tmp";
  // Some file systems, such as NFS, have no unnamed files.
  int error = write_new_file(partial, text, mode, true) == 0 ? 0 : write_new_file(partial, text, mode, false);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(partial.c_str());
  return error;
}

}  // namespace

std::string follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> target{};
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path = target[0] == '/' ? "" : folder_of(path);
    path.append(target.data(), static_cast<size_t>(length));
  }
  return path;
}

void write_atomically(const std::string& path, std::string_view text) {
  struct stat old{};
  int error = stat(path.c_str(), &old) == 0 ? 0 : errno;
  if (error == ENOENT) {
    error = replace_file(follow_links(path), text, std::nullopt);
  } else if (error == 0) {
    error = S_ISREG(old.st_mode) ? replace_file(follow_links(path), text, old.st_mode & 0777U)
                                 : write_stream(path, text);
  }
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot write " + path);
}

}  // namespace opprof::system
