#ifndef MODCAST_CLIENT_SUPERVISOR_FAILURE_LOG_H_
#define MODCAST_CLIENT_SUPERVISOR_FAILURE_LOG_H_

#include <string>

#include "base/file.h"
#include "client/launch/launch.h"

namespace modcast {

// Puts updates that failed on the record, through a process log of the
// supervisor's own (docs/reference/host-formats.md). The fleet shows the last
// failure for as long as that is open.
class FailureLog {
 public:
  // `running` is the launch that goes on. `detail` must hold no secret.
  absl::Status Add(const Launch& running, const std::string& detail);
  // Call it when the command is on its channel's release again.
  void Clear() { file_ = File(); }

 private:
  File file_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_FAILURE_LOG_H_
