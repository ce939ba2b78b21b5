#include "adapters/ggml/sudden_death.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

#include "opprof.h"

namespace opprof::ggml {
namespace {

// Another thread saves, and is not waited for long: the one that was interrupted may hold a lock.
constexpr int kMostWaitMs = 5'000;

sem_t asked;
std::atomic<pid_t> savers_process{0};
std::atomic<bool> is_saved{false};

void* save_when_asked(void* /*unused*/) {
  while (sem_wait(&asked) != 0) {
  }
  opprof_save(nullptr);
  is_saved = true;
  return nullptr;
}

bool is_handled_by(int number, void (*handler)(int)) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == handler;
}

void save_and_die(int number) {
  // A later handler may call the one that it replaced, and then it decides.
  if (!is_handled_by(number, save_and_die)) return;
  std::signal(number, SIG_DFL);
  save_before_death();
  std::raise(number);
}

}  // namespace

void prepare_for_sudden_death() {
  if (std::getenv("OPPROF_SAVE_AT_SIGNAL") == nullptr) return;  // NOLINT(concurrency-mt-unsafe)
  sem_init(&asked, 0, 0);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t saver{};
  const bool has_started = pthread_create(&saver, nullptr, save_when_asked, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!has_started) return;
  pthread_detach(saver);
  savers_process = getpid();
  for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    if (is_handled_by(number, SIG_DFL)) std::signal(number, save_and_die);
  }
}

void save_before_death() {
  // A forked child has no saver.
  if (savers_process != getpid()) return;
  sem_post(&asked);
  for (int waited_ms = 0; waited_ms < kMostWaitMs && !is_saved; ++waited_ms) poll(nullptr, 0, 1);
}

}  // namespace opprof::ggml
