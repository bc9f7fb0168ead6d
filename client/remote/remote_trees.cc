#include "client/remote/remote_trees.h"

namespace modcast {

void RemoteTrees::Add(const DirectorySet& directories) {
  const absl::MutexLock lock(&mu_);
  directories_.AddAll(directories);
}

bool RemoteTrees::Has(const Digest& digest) {
  const absl::MutexLock lock(&mu_);
  return directories_.Find(digest) != nullptr;
}

absl::StatusOr<std::vector<DirectoryPtr>> RemoteTrees::Read(
    absl::Span<const DirectoryLocation> locations) {
  // Even with the longest paths, this many fit in a request.
  constexpr size_t kBatchSize = 1500;
  for (const ReleasePtr& release : releases_) {
    for (size_t i = 0; i < locations.size(); i += kBatchSize) {
      RETURN_IF_ERROR(Fetch(*release, locations.subspan(i, kBatchSize)));
    }
  }
  const absl::MutexLock lock(&mu_);
  return directories_.Read(locations);
}

absl::Status RemoteTrees::Fetch(const Release& release,
                                absl::Span<const DirectoryLocation> locations) {
  v1::ReadDirectoriesRequest request;
  std::vector<Digest> digests;
  for (const DirectoryLocation& location : locations) {
    if (Has(location.digest) || !release.FindTree(location.tree)) continue;
    v1::ReadDirectoriesRequest::Location& wanted = *request.add_locations();
    wanted.set_tree(std::string(location.tree.bytes()));
    wanted.set_path(location.path);
    digests.push_back(location.digest);
  }
  if (request.locations().empty()) return absl::OkStatus();
  request.set_ref(release.id().Hex());
  size_t next = 0;
  return server_.ReadDirectories(
      request, [&](const v1::ReadDirectoriesResponse& response) {
        if (next == digests.size() ||
            Digest::Of(response.directory()) != digests[next++]) {
          return DataLoss(
              "damaged download: a directory is not the one asked for");
        }
        const absl::MutexLock lock(&mu_);
        return directories_.AddEncoded(response.directory());
      });
}

}  // namespace modcast
