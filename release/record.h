#ifndef MODCAST_RELEASE_RECORD_H_
#define MODCAST_RELEASE_RECORD_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace modcast {

// The paths that a RECORD lists.
std::vector<std::string> RecordedPaths(absl::string_view record);

// How a release's RECORDs start the path of a file outside site-packages.
inline constexpr absl::string_view kFromSiteToPrefix = "../../../";

}  // namespace modcast

#endif  // MODCAST_RELEASE_RECORD_H_
