#include "client/cli/supervisor.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/subprocess.h"
#include "client/cli/output.h"

namespace modcast {
namespace {

constexpr std::array kPassedOn = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGTTIN, SIGTTOU, SIGWINCH};

// Hands the newest launch from one thread to another.
class Mailbox {
 public:
  void Put(Launch launch) {
    const absl::MutexLock lock(&mu_);
    launch_ = std::move(launch);
  }
  bool full() {
    const absl::MutexLock lock(&mu_);
    return launch_.has_value();
  }
  std::optional<Launch> Take() {
    const absl::MutexLock lock(&mu_);
    return std::exchange(launch_, std::nullopt);
  }

 private:
  absl::Mutex mu_;
  std::optional<Launch> launch_ ABSL_GUARDED_BY(mu_);
};

[[noreturn]] void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(number);
  _exit(128 + number);
}

class Supervisor {
 public:
  explicit Supervisor(absl::Duration stop_timeout)
      : stop_timeout_(stop_timeout) {
    sigemptyset(&awaited_);
    sigaddset(&awaited_, SIGCHLD);
    for (const int number : kPassedOn) sigaddset(&awaited_, number);
    if (!own_group_) {
      sigdelset(&awaited_, SIGTTIN);
      sigdelset(&awaited_, SIGTTOU);
    }
    std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, no status is kept.
    pthread_sigmask(SIG_BLOCK, &awaited_, &original_mask_);
  }

  absl::Status Start(const Launch& launch) {
    const pid_t parent = getpid();
    child_ = fork();
    if (child_ < 0) return FileError("start", launch.program);
    // Both sides do this, so that neither can run ahead of it.
    if (own_group_) setpgid(child_, child_);
    if (child_ > 0) return absl::OkStatus();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(1);
    pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
    const absl::Status status =
        Exec(launch.program, launch.command, launch.environment);
    Say(absl::StrCat("modcast: ", status.message()));
    _exit(1);
  }

  // Returns when there is mail and the command has been stopped for it.
  void RunUntilMail(Mailbox& mailbox) {
    while (!mailbox.full() || told_to_end_) {
      PassSignalOn(absl::Hours(1));
      if (Reap()) EndLike(status_);
    }
    Signal(SIGTERM);
    const absl::Time deadline = absl::Now() + stop_timeout_;
    // The rest of its group may hold the ports that the next one needs.
    while (!(Reap() && !Signal(0)) && absl::Now() < deadline) {
      PassSignalOn(absl::Milliseconds(20));
    }
    Signal(SIGKILL);
    while (!Reap()) PassSignalOn(absl::Hours(1));
    if (told_to_end_) EndLike(status_);
    reaped_ = false;
  }

 private:
  // Signals the command, and its children where they can be told apart.
  bool Signal(int number) const {
    if (own_group_) return kill(-child_, number) == 0;
    return !reaped_ && kill(child_, number) == 0;
  }

  bool Reap() {
    reaped_ = reaped_ || waitpid(child_, &status_, WNOHANG) == child_;
    return reaped_;
  }

  void PassSignalOn(absl::Duration timeout) {
    siginfo_t info;
    const timespec limit = absl::ToTimespec(timeout);
    const int number = sigtimedwait(&awaited_, &info, &limit);
    if (number < 0 || number == SIGCHLD) return;
    // After these, no restart. On a terminal, commands often outlive a Ctrl-C.
    told_to_end_ |= number == SIGTERM ||
                    ((number == SIGINT || number == SIGQUIT) && own_group_);
    // What the terminal sends reaches the whole group by itself.
    if (!reaped_ && (own_group_ || info.si_code != SI_KERNEL)) {
      kill(child_, number);
    }
  }

  const absl::Duration stop_timeout_;
  // On a terminal it must stay in the foreground group.
  const bool own_group_ = std::ranges::none_of(
      std::array{0, 1, 2}, [](int fd) { return isatty(fd) == 1; });
  sigset_t awaited_;
  sigset_t original_mask_;
  pid_t child_ = -1;
  int status_ = 0;
  bool reaped_ = false;
  bool told_to_end_ = false;
};

}  // namespace

absl::Status Supervise(const Launch& first, std::function<Launch()> next,
                       absl::Duration stop_timeout) {
  Supervisor supervisor(stop_timeout);
  RETURN_IF_ERROR(supervisor.Start(first));
  const auto mailbox = std::make_shared<Mailbox>();
  std::thread([mailbox, next = std::move(next)] {
    while (true) {
      mailbox->Put(next());
      kill(getpid(), SIGCHLD);  // Wakes the main thread.
    }
  }).detach();
  while (true) {
    supervisor.RunUntilMail(*mailbox);
    if (const std::optional<Launch> launch = mailbox->Take()) {
      RETURN_IF_ERROR(supervisor.Start(*launch));
    }
  }
}

}  // namespace modcast
