#ifndef MODCAST_CLIENT_PUBLISH_REFERENCES_H_
#define MODCAST_CLIENT_PUBLISH_REFERENCES_H_

#include <vector>

#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// A symlink, a path in a .pth file or a library's RPATH may lead into another
// distribution. This makes the top-level name there a requirement. It refuses a
// .pth file that names a directory of this machine, which hosts would not have.
absl::Status RequireReferents(std::vector<Draft>& drafts, Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_REFERENCES_H_
