#include "platform/emergency_saver.h"

#include <poll.h>

#include "platform/system.h"

namespace opprof::system {

void EmergencySaver::start(void (*save)()) {
  sem_init(&woken_, 0, 0);
  has_saved_ = false;
  start_thread([this, save] {
    while (sem_wait(&woken_) != 0) {
    }
    save();
    has_saved_ = true;
  }).detach();
  process_ = process_id();
}

bool EmergencySaver::is_started() const { return process_ == process_id(); }

void EmergencySaver::wait_until_saved(int most_ms) const {
  for (int waited_ms = 0; waited_ms < most_ms && !has_saved_; ++waited_ms) poll(nullptr, 0, 1);
}

}  // namespace opprof::system
