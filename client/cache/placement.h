#ifndef MODCAST_CLIENT_CACHE_PLACEMENT_H_
#define MODCAST_CLIENT_CACHE_PLACEMENT_H_

#include "absl/strings/string_view.h"
#include "base/file.h"

namespace modcast {

// Where the three roots of a tree go.
struct Placement {
  // The roots side by side in `directory`, under their own names.
  static Placement Staged(const fs::path& directory);

  // Where the node at `path` of the tree goes.
  fs::path PathOf(absl::string_view path) const;

  fs::path site;
  fs::path scripts;
  fs::path data;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_PLACEMENT_H_
