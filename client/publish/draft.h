#ifndef MODCAST_CLIENT_PUBLISH_DRAFT_H_
#define MODCAST_CLIENT_PUBLISH_DRAFT_H_

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "release/release.h"
#include "release/tree_builder.h"

namespace modcast {

// A distribution whose trees have not been built yet.
struct Draft {
  Distribution distribution;  // Its name, version, kind, tags and requirements.
  PathMap files;
  PathMap metadata;
  std::string input;  // What the user named, for messages.
  // For a source tree: what precedes a path in site-packages to give the user's
  // own path to the file.
  std::string source_prefix;
};

inline std::vector<Distribution> DistributionsOf(
    const std::vector<Draft>& drafts) {
  std::vector<Distribution> distributions;
  distributions.reserve(drafts.size());
  for (const Draft& draft : drafts) distributions.push_back(draft.distribution);
  return distributions;
}

// The path in a tree of `path` in site-packages.
inline std::string InSite(absl::string_view path) {
  return JoinPath(kSiteRoot, path);
}

inline bool HaveInCommon(const std::vector<std::string>& a,
                         const std::vector<std::string>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

// The nodes strictly below `path`.
inline auto Below(const PathMap& nodes, const std::string& path) {
  // '0' is the character after '/'.
  return std::ranges::subrange(nodes.lower_bound(path + "/"),
                               nodes.lower_bound(path + "0"));
}

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_DRAFT_H_
