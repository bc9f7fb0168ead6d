#ifndef MODCAST_CLIENT_PUBLISH_ASSEMBLE_H_
#define MODCAST_CLIENT_PUBLISH_ASSEMBLE_H_

#include <string>
#include <vector>

#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// Makes one consistent set of all inputs' drafts, sorted by name, and fills in
// each distribution's trees and names. Source trees of one name are merged.
//
// Two different files at one path are refused, and so are two distributions of
// one name that no tag tells apart, unless one of the two is from an input (or
// else a distribution) that `preferred` names; earlier names win.
absl::StatusOr<std::vector<Draft>> Assemble(
    std::vector<Draft> drafts, const std::vector<std::string>& preferred,
    Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_ASSEMBLE_H_
