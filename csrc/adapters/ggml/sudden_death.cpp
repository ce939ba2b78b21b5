#include "adapters/ggml/sudden_death.h"

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "opprof.h"
#include "platform/emergency_saver.h"

namespace opprof::ggml {
namespace {

system::EmergencySaver saver;

bool is_handled_by(int number, void (*handler)(int)) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == handler;
}

void save_and_die(int number) {
  // If the program's own handler replaced ours and calls it, that handler decides whether the process ends.
  if (!is_handled_by(number, save_and_die)) return;
  std::signal(number, SIG_DFL);
  save_before_death();
  std::raise(number);
}

}  // namespace

void prepare_for_sudden_death() {
  if (std::getenv("OPPROF_SAVE_AT_SIGNAL") == nullptr) return;  // NOLINT(concurrency-mt-unsafe)
  try {
    saver.start([] { opprof_save(nullptr); });
  } catch (const std::system_error&) {
    return;
  }
  for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    if (is_handled_by(number, SIG_DFL)) std::signal(number, save_and_die);
  }
}

void save_before_death() {
  // The wait is short, because the interrupted thread may hold a lock that the saver needs.
  constexpr int kMostWaitMs = 5'000;
  if (!saver.is_started()) return;
  saver.wake();
  saver.wait_until_saved(kMostWaitMs);
}

}  // namespace opprof::ggml
