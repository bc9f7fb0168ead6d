#ifndef MODCAST_CLIENT_LAUNCH_PYTHON_H_
#define MODCAST_CLIENT_LAUNCH_PYTHON_H_

#include <cstdint>
#include <string>

#include "base/environment.h"
#include "base/file.h"
#include "release/selection.h"

namespace modcast {

// An interpreter on this machine. A view's Python stands for the one behind it.
struct Python {
  // Runs `command`, a name on PATH or a path, to see what it is.
  static absl::StatusOr<Python> Probe(const std::string& command);
  // The same, but an interpreter is run only once while its file stays as it
  // is. The answers are kept in `directory`.
  static absl::StatusOr<Python> Recall(const fs::path& program,
                                       const fs::path& directory);

  Target target() const { return {interpreter, {.magic = magic}}; }

  std::string executable;
  Interpreter interpreter;
  uint32_t magic = 0;
};

// Whether `program` is in the bin directory of a view.
bool IsInView(const fs::path& program);

// The environment for a Python that is to work for modcast, not run a release.
Environment ToolEnvironment();

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_PYTHON_H_
