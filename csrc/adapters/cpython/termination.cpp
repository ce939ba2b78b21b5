#include "adapters/cpython/termination.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "adapters/cpython/ref.h"

namespace opprof::python {
namespace {

using namespace std::chrono_literals;

// The main thread goes first if it can: the program then stops where it is, and holds no lock against us.
constexpr auto kHeadStart = 50ms;
constexpr auto kPatienceForGil = 3s;
constexpr auto kPatienceForSaving = 30s;

// A forked child has these, but not the thread.
std::atomic<pid_t> watched_process = 0;
std::atomic<int> wake_fd = -1;
std::atomic<int> lifeline = -1;
std::atomic<void (*)(int)> pythons_handler = nullptr;
std::atomic<bool> got_gil = false;
PyObject* callback = nullptr;

bool has(int flags, unsigned flag) { return (static_cast<unsigned>(flags) & flag) != 0; }

void on_sigterm(int number) {
  const int saved_errno = errno;
  if (getpid() == watched_process) {
    [[maybe_unused]] const ssize_t written = write(wake_fd, "", 1);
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

void watch(int woken_fd) {
  std::array<pollfd, 2> awaited{{{woken_fd, POLLIN, 0}, {lifeline, POLLIN, 0}}};
  while (poll(awaited.data(), awaited.size(), -1) < 0 && errno == EINTR) {
  }
  // A program that has closed our descriptors has not been told to end.
  if (has(awaited[0].revents, POLLNVAL) || has(awaited[1].revents, POLLNVAL)) return;
  if (!has(awaited[0].revents, POLLIN) && awaited[1].revents == 0) return;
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

// A thread inherits the mask, and this one must take none of the program's signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void start_watching(int lifeline_fd) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw std::system_error(errno, std::system_category());
  wake_fd = ends[1];
  lifeline = lifeline_fd;
  got_gil = false;
  const SignalsBlocked blocked;
  std::thread(watch, ends[0]).detach();
  watched_process = getpid();
}

}  // namespace

void watch_for_termination(PyObject* last_words, int lifeline_fd) {
  Py_XSETREF(callback, Py_NewRef(last_words));
  if (watched_process != getpid()) start_watching(lifeline_fd);
  struct sigaction action{};
  sigaction(SIGTERM, nullptr, &action);
  const auto current = action.sa_handler;
  if (has(action.sa_flags, SA_SIGINFO) || current == SIG_DFL || current == SIG_IGN || current == on_sigterm) {
    return;
  }
  pythons_handler = current;
  action.sa_handler = on_sigterm;
  // A C call that failed with EINTR would raise in the program. This thread does not need it to return.
  action.sa_flags = static_cast<int>(static_cast<unsigned>(action.sa_flags) | unsigned{SA_RESTART});
  sigaction(SIGTERM, &action, nullptr);
}

void end_process() {
  pollfd line{lifeline, POLLIN, 0};
  if (watched_process == getpid() && poll(&line, 1, 0) > 0 && has(line.revents, POLLHUP)) kill(0, SIGKILL);
  static_cast<void>(std::signal(SIGTERM, SIG_DFL));
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(std::raise(SIGTERM));
}

}  // namespace opprof::python
