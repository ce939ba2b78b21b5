// The names behind the ids in a key.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace opprof {

struct OpName {
  std::string name;
  std::string category;
  std::string library{};  // such as "numpy"; empty for a user's own op

  bool operator<(const OpName& other) const {
    return std::tie(name, category, library) < std::tie(other.name, other.category, other.library);
  }
};

using Label = std::pair<std::string, std::string>;  // a name and its value

struct Frame {
  std::string file;
  std::string function;
  int line = 0;
  std::string package_path{};  // for an installed file, such as "sklearn/cluster/_kmeans.py"
  // The line inside a package that made the call. A stack has at most one, and saves it apart from the
  // user's.
  bool is_library_frame = false;

  bool operator<(const Frame& other) const {
    return std::tie(line, function, file, is_library_frame) <
           std::tie(other.line, other.function, other.file, other.is_library_frame);
  }
};

// Numbers distinct values from 1 up.
template <class Value>
class Interner {
 public:
  explicit Interner(size_t capacity) : capacity_(capacity) {}
  Interner(Interner&&) noexcept = default;
  Interner& operator=(Interner&&) noexcept = default;

  // 0 if the value is new and there is no room.
  uint32_t intern(const Value& value) {
    if (const auto found = ids_.find(value); found != ids_.end()) return found->second;
    if (values_.size() >= capacity_) return 0;
    values_.reserve(values_.size() < values_.capacity() ? 0 : (2 * values_.size()) + 1);
    const auto added = ids_.emplace(value, static_cast<uint32_t>(values_.size() + 1)).first;
    values_.push_back(&added->first);
    return added->second;
  }

  bool has(const Value& value) const { return ids_.count(value) != 0; }
  const Value& operator[](uint32_t id) const { return *values_.at(id - 1); }
  size_t size() const { return values_.size(); }

 private:
  size_t capacity_;
  std::map<Value, uint32_t> ids_;
  std::vector<const Value*> values_;
};

// Numbers sequences, each as a shorter one and one more step. The empty sequence is 0.
template <class Step>
class PathInterner {
 public:
  static constexpr size_t kCapacity = 131'072;

  // 0 if the path is new and there is no room.
  uint32_t extend(uint32_t path, const Step& step) {
    const uint32_t step_id = steps_.intern(step);
    return step_id == 0 || !has(path) ? 0 : paths_.intern({path, step_id});
  }

  bool has(uint32_t path) const { return path <= paths_.size(); }

  std::vector<uint32_t> step_ids(uint32_t path) const {
    std::vector<uint32_t> backwards;
    for (; path != 0; path = paths_[path].first) backwards.push_back(paths_[path].second);
    return {backwards.rbegin(), backwards.rend()};
  }

  std::vector<Step> steps_of(uint32_t path) const {
    std::vector<Step> found;
    for (const uint32_t id : step_ids(path)) found.push_back(steps_[id]);
    return found;
  }

  const Interner<Step>& steps() const { return steps_; }

 private:
  Interner<Step> steps_{kCapacity};
  Interner<std::pair<uint32_t, uint32_t>> paths_{kCapacity};
};

}  // namespace opprof
