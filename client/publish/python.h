#ifndef MODCAST_CLIENT_PUBLISH_PYTHON_H_
#define MODCAST_CLIENT_PUBLISH_PYTHON_H_

#include <string>

#include "base/environment.h"
#include "base/file.h"
#include "base/status.h"
#include "release/tags.h"

namespace modcast {

// An interpreter on this machine.
struct Python {
  // Runs `command`, a name on PATH or a path, to see what it is.
  static absl::StatusOr<Python> Probe(const std::string& command);

  std::string executable;
  Interpreter interpreter;
  uint32_t magic = 0;
};

// The environment for a Python that is to work for modcast, not run a release.
Environment ToolEnvironment();

// Builds the project in `directory`, and leaves its wheel in `output`.
absl::Status BuildWheel(const fs::path& directory, const Python& python,
                        const fs::path& output);

// Gets what a requirements or lock file names. Leaves `output` holding either
// wheels, or an installation below lib/.
absl::Status GetRequirements(const fs::path& file, const Python& python,
                             const fs::path& output);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PYTHON_H_
