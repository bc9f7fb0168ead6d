#ifndef MODCAST_RELEASE_RECORD_H_
#define MODCAST_RELEASE_RECORD_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace modcast {

// The paths that a RECORD lists.
std::vector<std::string> RecordedPaths(absl::string_view record);

// What the paths in a RECORD start from, but for the version of Python.
inline constexpr char kSiteInPrefix[] = "lib/python3/site-packages";

}  // namespace modcast

#endif  // MODCAST_RELEASE_RECORD_H_
