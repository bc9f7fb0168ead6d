#include "client/supervisor/signal_queue.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace modcast {

absl::StatusOr<SignalQueue> SignalQueue::Open() {
  sigset_t taken;
  sigemptyset(&taken);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1,
                           SIGUSR2, SIGALRM, SIGWINCH, SIGABRT}) {
    sigaddset(&taken, number);
  }
  // On a terminal these must stop the supervisor with the rest of its job.
  if (!IsOnTerminal()) {
    for (const int number : {SIGTTIN, SIGTTOU}) sigaddset(&taken, number);
  }
  SignalQueue queue;
  queue.file_ =
      File(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "signals");
  if (!queue.file_.is_open()) return FileError("wait for", "signals");
  pthread_sigmask(SIG_BLOCK, &taken, &queue.original_mask_);
  return queue;
}

std::optional<Signal> SignalQueue::Take() const {
  signalfd_siginfo info;
  while (read(fd(), &info, sizeof info) == sizeof info) {
    if (info.ssi_signo == SIGCHLD) continue;
    const int number = static_cast<int>(info.ssi_signo);
    const bool has_key =
        number == SIGINT || number == SIGQUIT || number == SIGWINCH;
    return Signal{number,
                  has_key && info.ssi_code == SI_KERNEL && IsOnTerminal()};
  }
  return std::nullopt;
}

bool IsOnTerminal() {
  static const bool is_on_terminal = std::ranges::any_of(
      std::array{0, 1, 2}, [](int fd) { return isatty(fd) == 1; });
  return is_on_terminal;
}

}  // namespace modcast
