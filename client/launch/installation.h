#ifndef MODCAST_CLIENT_LAUNCH_INSTALLATION_H_
#define MODCAST_CLIENT_LAUNCH_INSTALLATION_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/file.h"
#include "base/status.h"

// The parts of the installation that this program belongs to. Each of these is
// FailedPrecondition if its part is missing.

namespace modcast {

// The program that has the agent and every command. What users type is a small
// one, which starts it.
absl::StatusOr<fs::path> FindFullClient();

// The directory that holds the Python package and its sitecustomize.
absl::StatusOr<fs::path> FindBootstrap();

// Runs the full client with `arguments`, in a session of its own and not as
// a child. Its standard input and output are /dev/null, and `descriptors`
// become its 2, 3 and so on. It gets no other descriptor, and no variable,
// directory or terminal.
absl::Status StartDetached(const std::vector<std::string>& arguments,
                           absl::Span<const int> descriptors);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_INSTALLATION_H_
