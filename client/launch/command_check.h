#ifndef MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_
#define MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_

#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/file.h"
#include "base/status.h"

namespace modcast {

// What a command can be seen to start, through wrappers such as `timeout` and
// through scripts' first lines. Neither is set for a shell, or a compiled
// program.
struct Started {
  std::optional<std::string> script;  // Of the release.
  std::optional<fs::path> python;
  bool is_direct = false;   // The command is itself that Python.
  bool is_generic = false;  // It is just "python" or "python3", from PATH.
};

// `scripts` are those of the release, which are about to be first on PATH.
Started FindStarted(const std::vector<std::string>& command,
                    const Environment& environment,
                    const std::vector<std::string>& scripts);

// Refuses a command that can be seen to start a Python which would ignore the
// release: through -I, -E or -S, on its command line or in a script's first
// line; through `env` resetting PYTHONPATH; or by being too old. Only such a
// command costs a trial run, since it may be a view's Python, or have modcast
// installed.
absl::Status CheckCommandGetsRelease(const std::vector<std::string>& command,
                                     const Environment& environment);

// Whether `command` is itself an interpreter that is sure to activate modcast,
// and is in no view.
bool IsPlainPython(const std::vector<std::string>& command,
                   const Environment& environment);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_COMMAND_CHECK_H_
