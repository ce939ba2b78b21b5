#pragma once

#include <string>

namespace opprof::api {

// Where a process saves its profile, by the rules of output.py: a child never overwrites an ancestor's file.
class OutputPath {
 public:
  // A relative name is fixed to the current folder.
  explicit OutputPath(const std::string& pattern);

  // Keeps children from saving to this file.
  void claim();

  // With %p and %r filled in. Where that is an ancestor's file, the process id is added.
  std::string path() const;

 private:
  std::string pattern_;
  std::string folder_;
  std::string claim_;
};

}  // namespace opprof::api
