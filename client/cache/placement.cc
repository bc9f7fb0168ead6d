#include "client/cache/placement.h"


#include "release/tree.h"

namespace modcast {

Placement Placement::Staged(const fs::path& directory) {
  return {directory / kSiteRoot, directory / kScriptsRoot,
          directory / kDataRoot};
}

fs::path Placement::PathOf(absl::string_view path) const {
  const absl::string_view root = path.substr(0, path.find('/'));
  const fs::path& base = root == kSiteRoot      ? site
                         : root == kScriptsRoot ? scripts
                                                : data;
  return absl::StrCat(base.native(), path.substr(root.size()));
}

}  // namespace modcast
