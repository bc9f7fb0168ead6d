#include "client/supervisor/children.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/console.h"
#include "client/supervisor/signal_queue.h"

namespace modcast {
namespace {

// systemd names the process that its sockets and watchdog are meant for.
void TakeOverVariables(pid_t parent, Environment& environment) {
  for (const char* name : {"LISTEN_PID", "WATCHDOG_PID"}) {
    if (Lookup(environment, name) == absl::StrCat(parent)) {
      environment[name] = absl::StrCat(getpid());
    }
  }
}

}  // namespace

Children::Children(const sigset_t& signal_mask) : signal_mask_(signal_mask) {
  std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, no status is kept.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Each of the command's Pythons keeps a connection to this process.
  getrlimit(RLIMIT_NOFILE, &open_files_);
  const rlimit most{open_files_.rlim_max, open_files_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &most);
}

absl::StatusOr<pid_t> Children::Start(Launch launch) {
  // The orphans so far must not be taken for the new start's.
  for (const auto& [pid, leader] : leaders_) {
    if (!leader.status) Adopt(pid);
  }
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return FileError("start", launch.program);
  // Both sides do this, so that neither can run ahead of it.
  if (!IsOnTerminal()) setpgid(child, child);
  if (child > 0) {
    children_[child] = {.leader = child};
    leaders_[child] = {absl::StrCat(kSupervisorVariable, "=",
                                    launch.environment[kSupervisorVariable])};
    return child;
  }
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  setrlimit(RLIMIT_NOFILE, &open_files_);
  pthread_sigmask(SIG_SETMASK, &signal_mask_, nullptr);
  TakeOverVariables(parent, launch.environment);
  Say(absl::StrCat("modcast: ", launch.Exec().message()));
  _exit(1);
}

void Children::Reap() {
  int status = 0;
  // Another thread's children are its own to wait for.
  for (pid_t pid = 0;
       (pid = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;) {
    const auto ended = children_.extract(pid);
    if (ended.empty()) continue;
    if (ended.mapped().leader == pid) leaders_[pid].status = status;
    Adopt(ended.mapped().leader);
  }
}

void Children::Adopt(pid_t likely) {
  const std::string listed =
      ReadFile("/proc/thread-self/children").value_or("");
  for (const absl::string_view word : absl::StrSplit(listed, ' ')) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(word, &pid) || children_.contains(pid) ||
        getsid(pid) != getsid(0)) {
      continue;
    }
    const std::string variables =
        ReadFile(absl::StrCat("/proc/", pid, "/environ")).value_or("");
    const auto owner = std::ranges::find_if(leaders_, [&](const auto& entry) {
      return entry.first == getpgid(pid) ||
             absl::StrContains(variables, entry.second.mark);
    });
    children_[pid] = {owner == leaders_.end() ? likely : owner->first};
  }
}

std::optional<int> Children::StatusOf(pid_t leader) const {
  return leaders_.at(leader).status;
}

bool Children::IsAlive(pid_t leader) const {
  return (!IsOnTerminal() && kill(-leader, 0) == 0) ||
         std::ranges::any_of(children_, [&](const auto& entry) {
           return entry.second.leader == leader;
         });
}

void Children::Signal(pid_t leader, int number) const {
  if (!StatusOf(leader)) kill(leader, number);
}

void Children::Terminate(pid_t leader) {
  // An orphan may have become a daemon since it was taken in.
  std::erase_if(children_, [&](const auto& entry) {
    const auto& [pid, child] = entry;
    return pid != child.leader && getsid(pid) != getsid(0);
  });
  // While the leader lives, the orphans may be helpers that it still needs.
  for (auto& [pid, child] : children_) {
    if (child.leader == leader && (pid == leader || StatusOf(leader)) &&
        !std::exchange(child.is_terminated, true)) {
      kill(pid, SIGTERM);
    }
  }
}

void Children::Kill(pid_t leader) {
  if (!IsOnTerminal()) kill(-leader, SIGKILL);
  for (const auto& [pid, child] : children_) {
    if (child.leader == leader) kill(pid, SIGKILL);
  }
}

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) {
    return absl::StrCat("exit code ", WEXITSTATUS(wait_status));
  }
  const int number = WTERMSIG(wait_status);
  return absl::StrCat("signal ", number, " (", strsignal(number), ")");
}

void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(number);
  _exit(128 + number);  // Pid 1 cannot be ended by its own signal.
}

}  // namespace modcast
