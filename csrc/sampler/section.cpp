// Writes the section "samples". docs/reference/file-format.md describes it.
#include "sampler/sampler.h"

namespace opprof::sampler {

std::string Sampler::write(Snapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  follow_epoch();
  if (samples_.rate == 0) return {};

  // By the system's id of the thread. 0 is all that have ended, as in the records.
  std::map<int64_t, Totals> totals;
  struct Measured {
    int64_t ops_ns;
    CpuUse use;
  };
  std::map<int64_t, Measured> measured;
  if (!samples_.of_ended_threads.empty()) totals[0] = samples_.of_ended_threads;
  for (const auto& [os_id, running] : samples_.threads) {
    // A copy, because sampling goes on, and an op that is open now will be recorded later.
    Thread thread = running;
    if (is_sampling_) finish(os_id, thread);
    const bool has_ended =
        thread.activity.has_state ? !activity_of(os_id).has_state : !scheduler_.cpu_ns_of(os_id);
    add_totals(thread.time.totals(), totals[has_ended ? 0 : os_id]);
    if (!has_ended) measured[os_id] = {thread.activity.ops_ns, thread.use};
  }

  std::map<int64_t, int> ids;
  for (const auto& [os_id, of_thread] : totals) ids[os_id] = session_.list_thread(snapshot, os_id);

  JsonWriter json;
  EntryIndices indices;
  const auto write_entry = [&](int64_t os_id, const Sample& sample, const Total& total) {
    json.key("thread").value(ids[os_id]);
    json.key("kind").value(name_of(sample.kind));
    session_.saved_stack(sample.stack, samples_.epoch).write(json);
    json.key("scope").value(session_.scope_path(sample.scope, samples_.epoch));
    json.key("ns").value(total.ns);
    json.key("count").value(total.count);
    indices.emplace(std::pair(os_id, sample), indices.size());
  };
  json.object([&] {
    json.key("rate").value(samples_.rate);
    json.key("threads").array([&] {
      for (const auto& thread : measured) {
        json.object([&] {
          json.key("thread").value(ids[thread.first]);
          json.key("ops_ns").value(thread.second.ops_ns);
          write_cpu_use(json, thread.second.use);
        });
      }
    });
    json.key("entries").array([&] {
      for (const auto& thread : totals) {
        for (const auto& entry : thread.second) {
          if (entry.second.ns != 0 || entry.second.count != 0)
            json.object([&] { write_entry(thread.first, entry.first, entry.second); });
        }
      }
    });
    if (!samples_.spans.empty()) write_spans(json, ids, indices);
  });
  return json.take();
}

void Sampler::write_cpu_use(JsonWriter& json, CpuUse use) {
  if (use.ran_ns <= 0 || use.queued_ns <= 0) return;
  json.key("ran_ns").value(use.ran_ns);
  json.key("queued_ns").value(use.queued_ns);
}

void Sampler::write_spans(JsonWriter& json, const std::map<int64_t, int>& ids,
                          const EntryIndices& indices) const {
  struct Track {
    int thread;
    std::vector<size_t> entries;
    std::vector<int64_t> start_ns;
    std::vector<int64_t> duration_ns;
  };
  std::map<int64_t, Track> tracks;
  for (const Span& span : samples_.spans) {
    const int64_t listed_as = ids.count(span.os_id) != 0 ? span.os_id : 0;
    const auto entry = indices.find({listed_as, span.sample});
    if (entry == indices.end()) continue;
    Track& track = tracks[span.os_id];
    track.thread = ids.at(listed_as);
    track.entries.push_back(entry->second);
    track.start_ns.push_back(span.start_ns);
    track.duration_ns.push_back(span.end_ns - span.start_ns);
  }
  json.key("dropped_spans").value(samples_.dropped_spans);
  json.key("spans").array([&] {
    for (const auto& track : tracks) {
      json.object([&] {
        json.key("thread").value(track.second.thread);
        json.key("os_id").value(track.first);
        json.key("entries").value(track.second.entries);
        json.key("start_ns").value(track.second.start_ns);
        json.key("duration_ns").value(track.second.duration_ns);
      });
    }
  });
}

}  // namespace opprof::sampler
