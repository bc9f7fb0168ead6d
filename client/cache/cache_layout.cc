#include "client/cache/cache_layout.h"

#include "release/tree.h"

namespace modcast {

fs::path CacheLayout::upstream(const Digest& access_key) const {
  return upstreams() / CacheKey(access_key.bytes());
}

absl::Status CacheLayout::CreateDirectories() const {
  RETURN_IF_ERROR(MakeDirectories(root_, 0700));
  for (const fs::path& directory :
       {manifests(), upstreams(), trees(), bytecode(), indexes(), layers(),
        views(), current(), evicted(), staging()}) {
    RETURN_IF_ERROR(MakeDirectories(directory));
  }
  return absl::OkStatus();
}

Placement Placement::Staged(const fs::path& directory) {
  return {directory / kSiteRoot, directory / kScriptsRoot,
          directory / kDataRoot};
}

Placement Placement::InPrefix(const fs::path& prefix,
                              const std::string& python) {
  return {.site = prefix / "lib" / python / "site-packages",
          .scripts = prefix / "bin",
          .data = prefix};
}

fs::path Placement::PathOf(absl::string_view path) const {
  const absl::string_view root = path.substr(0, path.find('/'));
  const fs::path& base = root == kSiteRoot      ? site
                         : root == kScriptsRoot ? scripts
                                                : data;
  return absl::StrCat(base.native(), path.substr(root.size()));
}

}  // namespace modcast
