// From a call that has stopped, and the engine's description of its work, to a record.
#pragma once

#include "api/api_thread.h"

namespace opprof::api {

inline Cost cost_of(const opprof_work& work) {
  return {work.bytes_in, work.bytes_out, work.flops >= 0 ? work.flops : Cost::kUnknown};
}

inline Embedder::Surroundings python_surroundings(const Session& session) {
  Embedder* const embedder = session.embedder();
  return embedder != nullptr ? embedder->look_around() : Embedder::Surroundings{};
}

inline StackId python_stack(const Session& session, int depth) {
  Embedder* const embedder = session.embedder();
  return embedder != nullptr && depth > 0 ? embedder->find_stack(depth) : 0;
}

inline void add_counts(Record& record, const opprof_count* counts, size_t size) {
  for (size_t at = 0; at < size; ++at) {
    if (counts[at].counter != 0) record.add_counter(counts[at].counter, counts[at].amount);
  }
}

void remember(opprof_known_call& known, Record& record, Description description);

// These give null if the call was left out.
Record* record(opprof_call& open, const opprof_work& work);
// For a quick call that cannot be recorded from the cache of signatures.
Record* record_in_full(opprof_call& open, const opprof_work& work);

}  // namespace opprof::api
