#include "cache_model/geometry.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/text.h"
#include "platform/tlb.h"

namespace opprof::cache {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;
constexpr int64_t kGiB = 1024 * kMiB;
constexpr int64_t kMostWays = 256;
constexpr int64_t kMostLines = 32 * kMiB;
constexpr int64_t kUsualWays = 8;

bool is_power_of_two(int64_t number) {
  return number > 0 && __builtin_popcountll(static_cast<uint64_t>(number)) == 1;
}

void require(bool condition, const std::string& advice) {
  if (!condition) throw std::invalid_argument(advice);
}

void require_form(bool condition) {
  require(condition, "give sizes and ways, as in L1=32K/8,L2=1M/16,L3=0,TLB=64/4,line=64,page=4K");
}

// Cuts off and gives what comes before `separator`, or all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

int64_t amount_in(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require_form(error == std::errc());
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  if (text.empty() || text == "b") return number;
  const size_t power = std::string_view("kmg").find(text[0]);
  text.remove_prefix(1);
  require_form(power != std::string_view::npos && (text.empty() || text == "b" || text == "ib"));
  return static_cast<int64_t>(uint64_t{number} << (10 * (power + 1)));
}

// Ways that are left out stay as they were.
void change_level(Geometry::Level& level, std::string_view value) {
  level.size = amount_in(take_until(value, '/'));
  if (!value.empty()) level.ways = amount_in(value);
  level.source = Source::kUser;
}

void change(Geometry& geometry, std::string_view name, std::string_view value) {
  if (name == "line") {
    geometry.line_bytes = amount_in(value);
  } else if (name == "page") {
    geometry.page_bytes = amount_in(value);
  } else if (name == "tlb") {
    change_level(geometry.tlb, value);
  } else {
    require_form(name.size() == 2 && name[0] == 'l' && name[1] >= '1' && name[1] < '1' + int{kMostLevels});
    change_level(geometry.caches[static_cast<size_t>(name[1] - '1')], value);
  }
}

void check_level(const Geometry::Level& level, int64_t unit, const std::string& name) {
  require(level.ways >= 1 && level.ways <= kMostWays, "give " + name + " from 1 to 256 ways");
  require(level.size / unit >= level.ways, name + " is smaller than one set of its ways; give a larger size");
  require(level.size / unit <= kMostLines, name + " has more than 33,554,432 entries; give a smaller size");
}

}  // namespace

Geometry geometry_of(const std::vector<system::Cache>& caches) {
  Geometry geometry{{}, {1536, 12, Source::kAssumed}, 64, static_cast<int64_t>(system::page_bytes())};
  if (!caches.empty() && caches[0].line_bytes >= 16 && caches[0].line_bytes <= 1024) {
    const auto line_bytes = static_cast<int64_t>(caches[0].line_bytes);
    if (is_power_of_two(line_bytes)) geometry.line_bytes = line_bytes;
  }
  for (const system::Cache& cache : caches) {
    const auto bytes = static_cast<int64_t>(cache.size_bytes);
    const auto ways = static_cast<int64_t>(cache.ways);
    const int64_t lines = bytes / geometry.line_bytes;
    if (geometry.caches.size() == kMostLevels || lines < kUsualWays || lines > kMostLines) break;
    const bool has_ways = ways >= 1 && ways <= std::min(kMostWays, lines);
    geometry.caches.push_back(
        {bytes, has_ways ? ways : kUsualWays, has_ways ? Source::kMachine : Source::kAssumed});
  }
  if (geometry.caches.empty()) {
    geometry.caches = {
        {32 * kKiB, 8, Source::kAssumed}, {kMiB, 16, Source::kAssumed}, {32 * kMiB, 16, Source::kAssumed}};
  }
  return geometry;
}

Geometry machine_geometry() {
  const std::vector<int> cpus = system::allowed_cpus();
  Geometry geometry = geometry_of(system::data_caches(cpus.empty() ? 0 : cpus[0]));
  if (const auto tlb = system::last_data_tlb(); tlb && tlb->ways <= kMostWays && tlb->entries <= kMostLines) {
    geometry.tlb = {tlb->entries, tlb->ways, Source::kMachine};
  }
  return geometry;
}

Geometry changed(Geometry geometry, std::string_view text) {
  std::string plain = lower_case(std::string(text));
  plain.erase(std::remove(plain.begin(), plain.end(), ' '), plain.end());
  auto& caches = geometry.caches;
  caches.resize(kMostLevels, {0, kUsualWays, Source::kAssumed});
  for (std::string_view rest = plain; !rest.empty();) {
    std::string_view value = take_until(rest, ',');
    const std::string_view name = take_until(value, '=');
    change(geometry, name, value);
  }

  // A size of 0 drops that level and those beyond it.
  const auto dropped =
      std::find_if(caches.begin(), caches.end(), [](const auto& level) { return level.size == 0; });
  require(dropped != caches.begin(), "give L1 a size");
  require(std::none_of(dropped, caches.end(),
                       [](const auto& level) { return level.size > 0 && level.source == Source::kUser; }),
          "give L" + std::to_string(dropped - caches.begin() + 1) + " a size, since a level follows it");
  caches.erase(dropped, caches.end());
  require(is_power_of_two(geometry.line_bytes) && geometry.line_bytes >= 16 && geometry.line_bytes <= 1024,
          "give line a power of two from 16 to 1024");
  require(is_power_of_two(geometry.page_bytes) && geometry.page_bytes >= kKiB && geometry.page_bytes <= kGiB,
          "give page a power of two from 1K to 1G");
  for (size_t at = 0; at < caches.size(); ++at)
    check_level(caches[at], geometry.line_bytes, "L" + std::to_string(at + 1));
  check_level(geometry.tlb, 1, "TLB");
  return geometry;
}

}  // namespace opprof::cache
