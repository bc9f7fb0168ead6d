#ifndef MODCAST_CLIENT_SUPERVISOR_CHILDREN_H_
#define MODCAST_CLIENT_SUPERVISOR_CHILDREN_H_

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>

#include "client/launch/launch.h"

namespace modcast {

// Tells each start's Pythons how to reach the supervisor
// (docs/reference/host-formats.md).
inline constexpr char kSupervisorVariable[] = "MODCAST_SUPERVISOR";

// The processes of each start of the command, which is known by its first
// process: its leader. Orphans become this process's children, as they would
// pid 1's, and count towards the start that they came from. Those with a
// session of their own, such as the agent, are reaped but otherwise left alone.
// All calls must come from the main thread.
class Children {
 public:
  // Children get `signal_mask`, and the limits that this process has now.
  explicit Children(const sigset_t& signal_mask);

  // Returns the leader. It gets a process group of its own, except on a
  // terminal, where all must stay in the foreground group.
  absl::StatusOr<pid_t> Start(Launch launch);
  // Collects those that have ended. Call it after each SIGCHLD.
  void Reap();

  // The leader's wait status, once it has ended.
  std::optional<int> StatusOf(pid_t leader) const;
  // Whether any process of the start is left.
  bool IsAlive(pid_t leader) const;
  void Forget(pid_t leader) { leaders_.erase(leader); }

  // Signals the leader alone, unless it has ended.
  void Signal(pid_t leader, int number) const;
  // Sends SIGTERM, once, to each process of the start that has no parent in it.
  // A server stops its own workers, and a shell leaves its children behind, so
  // call this again until none is alive.
  void Terminate(pid_t leader);
  void Kill(pid_t leader);

 private:
  struct Child {
    pid_t leader = 0;
    bool is_terminated = false;
  };

  struct Leader {
    std::string mark;  // A variable that only its descendants have.
    std::optional<int> status;
  };

  // Takes in the new orphans. One whose group and environment do not tell is
  // `likely`'s.
  void Adopt(pid_t likely);

  const sigset_t signal_mask_;
  rlimit open_files_{};
  std::map<pid_t, Child> children_;
  std::map<pid_t, Leader> leaders_;
};

// "exit code 3", or "signal 9 (Killed)".
std::string DescribeEnd(int wait_status);

// Ends this process as a child with this status did.
[[noreturn]] void EndLike(int wait_status);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_CHILDREN_H_
