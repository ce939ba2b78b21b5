#include "activity/kernel_rows.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/call/finished_call.h"
#include "core/session.h"

namespace opprof::activity {
namespace {

constexpr NameId kOtherKernels = 0;

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> spelled(
      symbol.rfind("_Z", 0) == 0 ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  std::string text = spelled ? spelled.get() : symbol;
  // The file must be UTF-8.
  std::replace_if(text.begin(), text.end(), [](char letter) { return (letter & 0x80) != 0; }, '?');
  return text;
}

std::string device_name(uint32_t ordinal) { return "cuda:" + std::to_string(ordinal); }

}  // namespace

KernelRows::KernelRows() {
  site_id({});
  add_name("(other kernels)", Work::Kind::kKernel);
}

SiteId KernelRows::site_id(const Site& site) {
  if (const SiteId* known = site_ids_.find(site)) return *known;
  if (sites_.size() >= kMostSites) {
    has_lost_detail_ = true;
    return site.is_op() ? kUnlisted : kUnknownSite;
  }
  sites_.push_back(site);
  return site_ids_.insert(site, static_cast<SiteId>(sites_.size() - 1));
}

NameId KernelRows::add_name(std::string text, Work::Kind kind) {
  const bool is_communication = text.rfind("nccl", 0) == 0 || text.rfind("void nccl", 0) == 0;
  names_.push_back({std::move(text), kind, is_communication});
  return static_cast<NameId>(names_.size() - 1);
}

NameId KernelRows::name_id(const Work& work) {
  if (work.kind != Work::Kind::kKernel) {
    const uint32_t code = (uint32_t{static_cast<uint8_t>(work.kind)} << 24U) |
                          (uint32_t{work.direction} << 16U) | (uint32_t{work.source_memory} << 8U) |
                          work.target_memory;
    const auto known = ids_of_copies_.find(code);
    if (known != ids_of_copies_.end()) return known->second;
    return ids_of_copies_[code] = add_name(work.copy_name(), work.kind);
  }
  const std::string_view symbol = work.symbol != nullptr ? work.symbol : "";
  if (const auto known = ids_by_symbol_.find(symbol); known != ids_by_symbol_.end()) return known->second;
  if (symbol.empty()) return kOtherKernels;
  if (names_.size() >= kMostNames) {
    has_lost_detail_ = true;
    return kOtherKernels;
  }
  const NameId id = add_name(demangled(std::string(symbol)), work.kind);
  ids_by_symbol_.emplace(symbol, id);
  return id;
}

void KernelRows::add_to_op(SiteId site, NameId name, const KernelSum& sum) {
  if (site == kUnlisted) return;
  const uint64_t key = (uint64_t{site} << 32U) | name;
  if (sums_in_ops_.size() >= kMostSumsInOps && sums_in_ops_.count(key) == 0) {
    has_lost_detail_ = true;
    return;
  }
  KernelSum& total = sums_in_ops_[key];
  total.calls += sum.calls;
  total.time_ns += sum.time_ns;
}

SiteId KernelRows::add_own_row(SiteId site, NameId name, const Work& work, int64_t host_ns) {
  if (own_rows_.size() >= kMostOwnRows && own_rows_.count({site, name, work.device}) == 0) {
    has_lost_detail_ = true;
    site = kUnknownSite;
  }
  OwnRow& row = own_rows_[{site, name, work.device}];
  Totals& totals = row.statistics.totals;
  const int64_t ns = work.duration_ns();
  const int64_t at_ns = std::max<int64_t>(0, work.start_ns);
  if (totals.calls.get() == 0 || at_ns < totals.first_at_ns.get()) {
    totals.first_ns.set(ns);
    totals.first_at_ns.set(at_ns);
  }
  add_call(row.statistics, {}, {ns, ns, ns, ns});
  totals.bytes_in.add(work.kind == Work::Kind::kCopy ? work.bytes : 0);
  totals.bytes_out.add(work.bytes);
  row.host_ns += host_ns;
  return site;
}

std::optional<size_t> KernelRows::add_event(SiteId site, NameId name, const Work& work) {
  if (events_.size() >= static_cast<size_t>(Track::kMostEvents)) {
    ++dropped_events_;
    return std::nullopt;
  }
  events_.push_back(
      {std::max<int64_t>(0, work.start_ns), work.duration_ns(), site, name, work.device, work.stream});
  return events_.size() - 1;
}

// For each site, the position of its op's record. A call that is still pending, or was left out, has none.
std::vector<std::optional<uint32_t>> KernelRows::records_of_sites(const Snapshot& snapshot) const {
  FlatMap<Site, uint32_t> positions;
  for (uint32_t at = 0; at < snapshot.records.size(); ++at) {
    const SavedRecord& record = snapshot.records[at];
    if (record.key.device != kHostDevice) positions.insert({record.key, record.thread}, at);
  }
  std::vector<std::optional<uint32_t>> found(sites_.size());
  for (size_t id = 0; id < sites_.size(); ++id) {
    Key key = sites_[id].key;
    const auto look = [&] {
      const uint32_t* position = positions.find({key, sites_[id].thread});
      if (position == nullptr) position = positions.find({key, kEndedThreadsId});
      if (position != nullptr) found[id] = *position;
      return position != nullptr;
    };
    const auto look_without = [&](auto& detail, Lost what) {
      if ((snapshot.lost & what) != 0) detail = 0;
      return look();
    };
    // A session with very many records gives up their details in this order.
    static_cast<void>(!sites_[id].is_op() || look() || look_without(key.shape_hash, kLostShape) ||
                      look_without(key.stack, kLostStack) || look_without(key.scope, kLostScope) ||
                      look_without(key.labels, kLostLabels));
  }
  return found;
}

SavedRecord KernelRows::record_of(const OwnKey& key, const OwnRow& row, Snapshot& snapshot, Session& session,
                                  uint32_t epoch) const {
  const auto& [site_id, name_id, device] = key;
  const Site& site = sites_[site_id];
  const Name& name = names_[name_id];
  const bool is_kernel = name.kind == Work::Kind::kKernel;
  SavedRecord record;
  record.op = {name.text, "", "cuda"};
  record.labels["kind"] = is_kernel ? "kernel" : "copy";
  record.device = device_name(device);
  record.thread = session.list_thread(snapshot, site.thread != 0 ? site.thread : snapshot.starter_os_id);
  record.stack = session.saved_stack(site.key.stack, epoch);
  record.scope = session.scope_path(site.key.scope, epoch);
  if (!is_kernel) record.key.traits = Key::kHasBytesIn | Key::kHasBytesOut;
  record.totals = row.statistics.totals;
  record.moments = row.statistics.spread.moments;
  record.buckets = row.statistics.spread.histogram.used_buckets();
  record.counters["host_ns"] = row.host_ns;
  return record;
}

void KernelRows::add_to(Snapshot& snapshot, Session& session, uint32_t epoch) const {
  const std::vector<std::optional<uint32_t>> op_records = records_of_sites(snapshot);
  for (const auto& [key, sum] : sums_in_ops_) {
    const std::optional<uint32_t> position = op_records[key >> 32U];
    if (!position) continue;
    const std::string& text = name(static_cast<NameId>(key));
    snapshot.records[*position].counters["kernel_calls " + text] += sum.calls;
    snapshot.records[*position].counters["kernel_ns " + text] += sum.time_ns;
  }
  std::map<OwnKey, uint32_t> own_records;
  for (const auto& [key, row] : own_rows_) {
    own_records[key] = static_cast<uint32_t>(snapshot.records.size());
    snapshot.records.push_back(record_of(key, row, snapshot, session, epoch));
  }

  std::map<std::pair<uint32_t, uint32_t>, std::vector<const StreamEvent*>> streams;
  for (const StreamEvent& event : events_) {
    if (event.site != kUnlisted && (!sites_[event.site].is_op() || op_records[event.site]))
      streams[{event.device, event.stream}].push_back(&event);
  }
  for (auto& [queue, events] : streams) {
    std::stable_sort(events.begin(), events.end(),
                     [](const auto* left, const auto* right) { return left->start_ns < right->start_ns; });
    // An os_id of 0 says that the track has the work of all threads, with true starts.
    const int thread = session.list_thread(snapshot, snapshot.starter_os_id);
    auto* const stream = reinterpret_cast<Stream>(uintptr_t{queue.second});  // NOLINT(*-no-int-to-ptr)
    constexpr DeviceId kAnyGpu = kHostDevice + 1;
    SavedTrack track{{thread, 0, kAnyGpu, stream}, device_name(queue.first), {}, {}, {}};
    for (const StreamEvent* event : events) {
      const std::optional<uint32_t>& of_op = op_records[event->site];
      track.records.push_back(of_op ? *of_op : own_records.at({event->site, event->name, event->device}));
      track.start_ns.push_back(event->start_ns);
      track.duration_ns.push_back(event->duration_ns);
    }
    snapshot.tracks.push_back(std::move(track));
  }
  snapshot.dropped_events += dropped_events_;
  if (has_lost_detail_)
    snapshot.notes.emplace_back("There were too many different kernels, so some lost their line or name.");
}

}  // namespace opprof::activity
