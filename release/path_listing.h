#ifndef MODCAST_RELEASE_PATH_LISTING_H_
#define MODCAST_RELEASE_PATH_LISTING_H_

#include <map>
#include <string>

#include "release/release.h"

namespace modcast {

// The file at `site_path` in site-packages, or what is in the directory there
// ("" for the top), in any of the release's distributions. Keys are paths in
// site-packages. NotFound if nothing is there.
absl::StatusOr<std::map<std::string, Node>> ListPath(
    const Release& release, absl::string_view site_path, bool recursive,
    DirectorySource& trees);

}  // namespace modcast

#endif  // MODCAST_RELEASE_PATH_LISTING_H_
