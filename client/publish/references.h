#ifndef MODCAST_CLIENT_PUBLISH_REFERENCES_H_
#define MODCAST_CLIENT_PUBLISH_REFERENCES_H_

#include <vector>

#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// A symlink, or a path in a .pth file, may lead into another distribution. This
// makes that one a requirement. It refuses a .pth file that names a directory
// of this machine, which hosts would not have.
absl::Status RequireReferents(std::vector<Draft>& drafts, Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_REFERENCES_H_
