#ifndef MODCAST_CLIENT_PUBLISH_REGULAR_FILE_H_
#define MODCAST_CLIENT_PUBLISH_REGULAR_FILE_H_

// For files that the publisher finds by their names. A pipe there would block
// it, and a device might never end.

#include <string>

#include "base/file.h"

namespace modcast {

// InvalidArgument if `path` leads to anything else.
absl::StatusOr<File> OpenRegularFile(const fs::path& path);

// The same, and also if the file is too large to be a project's metadata.
absl::StatusOr<std::string> ReadProjectFile(const fs::path& path);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_REGULAR_FILE_H_
