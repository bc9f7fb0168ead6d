#ifndef MODCAST_CLIENT_PUBLISH_WHEEL_H_
#define MODCAST_CLIENT_PUBLISH_WHEEL_H_

#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// Unpacks a wheel as pip would install it. Like pip, it goes by the archive and
// its checksums, not by the wheel's own RECORD.
absl::StatusOr<Draft> ReadWheel(const fs::path& path, Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_WHEEL_H_
