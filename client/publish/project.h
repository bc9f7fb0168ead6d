#ifndef MODCAST_CLIENT_PUBLISH_PROJECT_H_
#define MODCAST_CLIENT_PUBLISH_PROJECT_H_

#include <string>

#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// The place in a tree of `path` below an environment's prefix.
std::string InPrefix(absl::string_view path);

// Does what an installer does, for a project whose `nodes` are in their roots
// and whose metadata is in site/`metadata_entry`: makes its scripts, and writes
// INSTALLER and RECORD. A wheel and its installed copy give the same draft.
absl::StatusOr<Draft> DraftProject(PathMap nodes,
                                   const std::string& metadata_entry,
                                   Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PROJECT_H_
