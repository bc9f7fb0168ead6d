#ifndef MODCAST_CLIENT_CLI_COMPLETE_VIEW_H_
#define MODCAST_CLIENT_CLI_COMPLETE_VIEW_H_

#include <string>

#include "client/cli/context.h"
#include "client/cli/reports.pb.h"

namespace modcast {

// Has the agent lay out the whole release of `ref` (for "", of the channel),
// for the Python of the settings. If it `is_for_user`, the view's own Python
// keeps those settings.
absl::StatusOr<report::Directory> CompleteView(Context context,
                                               const std::string& ref,
                                               bool is_for_user);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMPLETE_VIEW_H_
