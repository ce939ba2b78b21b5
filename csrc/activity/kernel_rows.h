// The sums of a session's kernels, by where they were launched and by name.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "activity/work.h"
#include "base/flat_map.h"
#include "core/file/snapshot.h"

namespace opprof {
class Session;
}

namespace opprof::activity {

using SiteId = uint32_t;
using NameId = uint32_t;

// What launched some work: an op's record, or a line of the user's outside any op.
struct Site {
  Key key;             // outside an op, only its stack and scope
  int64_t thread = 0;  // an op's thread by the session's id, another by the system's; 0 is unknown

  bool is_op() const { return key.op != 0; }
  uint64_t hash() const { return mix(key.hash(), static_cast<uint64_t>(thread)); }
  bool operator==(const Site& other) const { return thread == other.thread && key == other.key; }
};

struct KernelSum {
  int64_t calls = 0;
  int64_t time_ns = 0;
};

class KernelRows {
 public:
  static constexpr SiteId kUnknownSite = 0;
  static constexpr SiteId kUnlisted = UINT32_MAX;  // an op's that is not known yet, or had no room
  // Past these, new work outside ops loses its line or name, and an op's kernels are not listed.
  static constexpr size_t kMostSites = 131'072;
  static constexpr size_t kMostNames = 16'384;
  static constexpr size_t kMostOwnRows = 16'384;
  static constexpr size_t kMostSumsInOps = 262'144;

  KernelRows();

  SiteId site_id(const Site& site);
  const Site& site(SiteId id) const { return sites_[id]; }
  NameId name_id(const Work& work);
  const std::string& name(NameId id) const { return names_[id].text; }
  bool is_communication(NameId id) const { return names_[id].is_communication; }

  void add_to_op(SiteId site, NameId name, const KernelSum& sum);
  // For work outside ops, which has a row of its own. Gives the site that it is listed under.
  SiteId add_own_row(SiteId site, NameId name, const Work& work, int64_t host_ns);

  // Gives the event's position, or nothing if the timeline is full.
  std::optional<size_t> add_event(SiteId site, NameId name, const Work& work);
  void set_event_site(size_t position, SiteId site) { events_[position].site = site; }

  // Adds counters to the ops' records, records for the rest, and the streams' tracks.
  void add_to(Snapshot& snapshot, Session& session, uint32_t epoch) const;

 private:
  struct Name {
    std::string text;
    Work::Kind kind;
    bool is_communication;
  };

  struct OwnRow {
    Statistics statistics;
    int64_t host_ns = 0;
  };
  using OwnKey = std::tuple<SiteId, NameId, uint32_t>;  // the last is the device

  struct StreamEvent {
    int64_t start_ns;
    int64_t duration_ns;
    SiteId site;
    NameId name;
    uint32_t device;
    uint32_t stream;
  };

  NameId add_name(std::string text, Work::Kind kind);
  std::vector<std::optional<uint32_t>> records_of_sites(const Snapshot& snapshot) const;
  SavedRecord record_of(const OwnKey& key, const OwnRow& row, Snapshot& snapshot, Session& session,
                        uint32_t epoch) const;

  std::vector<Site> sites_;
  FlatMap<Site, SiteId> site_ids_;
  std::vector<Name> names_;
  std::map<std::string, NameId, std::less<>> ids_by_symbol_;
  std::unordered_map<uint32_t, NameId> ids_of_copies_;
  std::unordered_map<uint64_t, KernelSum> sums_in_ops_;  // by site and name
  std::map<OwnKey, OwnRow> own_rows_;
  std::vector<StreamEvent> events_;
  int64_t dropped_events_ = 0;
  bool has_lost_detail_ = false;
};

}  // namespace opprof::activity
