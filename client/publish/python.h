#ifndef MODCAST_CLIENT_PUBLISH_PYTHON_H_
#define MODCAST_CLIENT_PUBLISH_PYTHON_H_

#include <string>

#include "base/environment.h"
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

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PYTHON_H_
