#ifndef MODCAST_CLIENT_PUBLISH_INSTALLERS_H_
#define MODCAST_CLIENT_PUBLISH_INSTALLERS_H_

#include "base/file.h"
#include "base/status.h"
#include "client/launch/python.h"

namespace modcast {

// Builds the project in `directory`, and leaves its wheel in `output`.
absl::Status BuildWheel(const fs::path& directory, const Python& python,
                        const fs::path& output);

// Gets what a requirements or lock file names. Leaves `output` holding either
// wheels, or an installation below lib/.
absl::Status GetRequirements(const fs::path& file, const Python& python,
                             const fs::path& output);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_INSTALLERS_H_
