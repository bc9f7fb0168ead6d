#include "client/cache/cache_layout.h"

namespace modcast {

fs::path CacheLayout::upstream(const Digest& access_key) const {
  return upstreams() / CacheKey(access_key.bytes());
}

absl::Status CacheLayout::CreateDirectories() const {
  RETURN_IF_ERROR(MakeDirectories(root_, 0700));
  for (const fs::path& directory :
       {manifests(), upstreams(), trees(), bytecode(), indexes(), layers(),
        views(), launchers(), staging()}) {
    RETURN_IF_ERROR(MakeDirectories(directory));
  }
  return absl::OkStatus();
}

}  // namespace modcast
