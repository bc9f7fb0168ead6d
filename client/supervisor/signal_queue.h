#ifndef MODCAST_CLIENT_SUPERVISOR_SIGNAL_QUEUE_H_
#define MODCAST_CLIENT_SUPERVISOR_SIGNAL_QUEUE_H_

#include <csignal>
#include <optional>

#include "base/file.h"

namespace modcast {

struct Signal {
  int number = 0;
  // Then the whole foreground group has had it already.
  bool is_from_terminal = false;
};

// Blocks SIGCHLD and the signals that a supervisor passes on, and hands them
// out through a descriptor. Make it while the process has a single thread.
class SignalQueue {
 public:
  static absl::StatusOr<SignalQueue> Open();

  int fd() const { return file_.fd(); }
  const sigset_t& original_mask() const { return original_mask_; }
  // The next one that is waiting, if any. SIGCHLD only wakes.
  std::optional<Signal> Take() const;

 private:
  File file_;
  sigset_t original_mask_;
};

// Whether a standard stream is a terminal.
bool IsOnTerminal();

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_SIGNAL_QUEUE_H_
