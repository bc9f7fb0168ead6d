#ifndef MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_
#define MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/status.h"

namespace modcast {

// Refuses a command that can be seen to start a Python which would ignore the
// release: through -I, -E or -S, on its command line or in a script's first
// line; through `env` resetting PYTHONPATH; or by being too old. It looks
// through wrappers such as `timeout`. Only such a command costs a trial run,
// since an installed modcast may activate it anyway.
absl::Status CheckCommandGetsRelease(std::vector<std::string> command,
                                     Environment environment);

// Whether `command` is itself an interpreter that is sure to activate modcast.
bool IsPlainPython(const std::vector<std::string>& command,
                   const Environment& environment);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_
