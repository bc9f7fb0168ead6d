#ifndef MODCAST_CLIENT_LAUNCH_INSTALLATION_H_
#define MODCAST_CLIENT_LAUNCH_INSTALLATION_H_

#include "base/file.h"

// The parts of the installation that this program belongs to. Each of these is
// FailedPrecondition if its part is missing.

namespace modcast {

// The program that has the agent and every command. What users type is a small
// one, which starts it.
absl::StatusOr<fs::path> FindFullClient();

// The directory that holds the Python package and its sitecustomize.
absl::StatusOr<fs::path> FindBootstrap();

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_INSTALLATION_H_
