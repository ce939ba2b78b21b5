#include "adapters/cpython/termination.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "adapters/cpython/ref.h"
#include "platform/emergency_saver.h"
#include "platform/system.h"

namespace opprof::python {
namespace {

using namespace std::chrono_literals;

// Python's handler gets a chance to save first: the program then stops where it is, and holds no lock that we
// need.
constexpr auto kHeadStart = 50ms;
constexpr auto kPatienceForGil = 3s;
constexpr auto kPatienceForSaving = 30s;

system::EmergencySaver saver;
std::atomic<int> lifeline = -1;
std::atomic<void (*)(int)> pythons_handler = nullptr;
std::atomic<bool> got_gil = false;
PyObject* callback = nullptr;

bool has(int flags, unsigned flag) { return (static_cast<unsigned>(flags) & flag) != 0; }

void on_sigterm(int number) {
  const int saved_errno = errno;
  if (saver.is_started()) {
    saver.wake();
    pythons_handler.load()(number);
  } else {
    end_process();
  }
  errno = saved_errno;
}

void enforce_deadline() {
  std::this_thread::sleep_for(kPatienceForGil);
  if (got_gil) std::this_thread::sleep_for(kPatienceForSaving);
  end_process();
}

void save() {
  std::thread(enforce_deadline).detach();
  std::this_thread::sleep_for(kHeadStart);
  if (Py_IsInitialized() == 0 || is_finalizing()) {
    end_process();
    return;
  }
  const PyGILState_STATE state = PyGILState_Ensure();
  got_gil = true;
  if (const Ref result(PyObject_CallNoArgs(callback)); !result) PyErr_WriteUnraisable(callback);
  PyGILState_Release(state);
}

// A program that has closed the descriptor has not been told to end.
bool is_lifeline_broken(int most_ms) {
  pollfd line{lifeline, POLLIN, 0};
  return poll(&line, 1, most_ms) > 0 && has(line.revents, POLLHUP);
}

void start_watching(int lifeline_fd) {
  lifeline = lifeline_fd;
  got_gil = false;
  saver.start(save);
  if (lifeline_fd < 0) return;
  system::start_thread([] {
    if (is_lifeline_broken(-1)) saver.wake();
  }).detach();
}

}  // namespace

void watch_for_termination(PyObject* on_termination, int lifeline_fd) {
  Py_XSETREF(callback, Py_NewRef(on_termination));
  if (!saver.is_started()) start_watching(lifeline_fd);
  struct sigaction action{};
  sigaction(SIGTERM, nullptr, &action);
  const auto current = action.sa_handler;
  if (has(action.sa_flags, SA_SIGINFO) || current == SIG_DFL || current == SIG_IGN || current == on_sigterm) {
    return;
  }
  pythons_handler = current;
  action.sa_handler = on_sigterm;
  // A C call that failed with EINTR would raise in the program. The saver does not need it to return.
  action.sa_flags = static_cast<int>(static_cast<unsigned>(action.sa_flags) | unsigned{SA_RESTART});
  sigaction(SIGTERM, &action, nullptr);
}

void end_process() {
  if (saver.is_started() && is_lifeline_broken(0)) kill(0, SIGKILL);
  static_cast<void>(std::signal(SIGTERM, SIG_DFL));
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(std::raise(SIGTERM));
}

}  // namespace opprof::python
