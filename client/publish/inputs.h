#ifndef MODCAST_CLIENT_PUBLISH_INPUTS_H_
#define MODCAST_CLIENT_PUBLISH_INPUTS_H_

#include <string>
#include <vector>

#include "base/console.h"
#include "client/launch/python.h"
#include "client/publish/directory_scan.h"
#include "client/publish/draft.h"

namespace modcast {

// Tells what kind of thing each input is, and reads it. Projects are built, and
// requirements got, for each of `pythons`.
absl::StatusOr<std::vector<Draft>> ReadInputs(
    const std::vector<std::string>& inputs, const std::vector<Python>& pythons,
    DirectoryScanner& scanner, Workspace& workspace,
    const StageProgress& progress);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_INPUTS_H_
