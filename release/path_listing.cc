#include "release/path_listing.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/text.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {

absl::StatusOr<std::map<std::string, Node>> ListPath(
    const Release& release, absl::string_view site_path, bool recursive,
    DirectorySource& trees) {
  const std::string wanted =
      std::filesystem::path(absl::StrCat(kSiteRoot, "/", site_path, "/"))
          .lexically_normal()
          .parent_path();
  if (!(wanted + "/").starts_with(JoinPath(kSiteRoot, ""))) {
    return Invalid(Printable(site_path), " leads out of the release");
  }
  const std::string top = wanted.substr(0, wanted.find('/', sizeof kSiteRoot));
  std::vector<Node> roots;
  for (const Distribution& distribution : release.distributions()) {
    const auto is_top = [&](const std::string& entry) {
      return top == kSiteRoot || top == JoinPath(kSiteRoot, entry);
    };
    if (std::ranges::any_of(distribution.entries, is_top)) {
      roots.push_back(distribution.files);
    }
    if (is_top(distribution.metadata_entry))
      roots.push_back(distribution.metadata);
  }
  std::map<std::string, Node> entries;
  bool exists = wanted == kSiteRoot;
  RETURN_IF_ERROR(WalkTrees(
      roots, trees,
      [&](const std::string& path, absl::Span<const Occurrence> found) {
        const bool below = path.starts_with(wanted + "/");
        exists |= path == wanted;
        if (below || (path == wanted && !found[0].node->is_directory())) {
          Node& node = entries[std::string(DisplayPath(path))] = *found[0].node;
          for (const Occurrence& other : found.subspan(1)) {
            if (node.is_directory()) node.size += other.node->size;
          }
        }
        return below ? recursive
                     : path.empty() || (wanted + "/").starts_with(path + "/");
      }));
  if (exists) return entries;
  return absl::NotFoundError(absl::StrCat("release ", release.id().ShortHex(),
                                          " has no path ",
                                          Printable(DisplayPath(wanted))));
}

}  // namespace modcast
