#ifndef MODCAST_CLIENT_REMOTE_REMOTE_TREES_H_
#define MODCAST_CLIENT_REMOTE_REMOTE_TREES_H_

#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/remote/server.h"
#include "release/release.h"
#include "release/tree.h"

namespace modcast {

// Reads the directories of some releases from the server, each at most once.
// Thread-safe.
class RemoteTrees : public DirectorySource {
 public:
  RemoteTrees(Server& server, std::vector<ReleasePtr> releases)
      : server_(server), releases_(std::move(releases)) {}

  // Makes these available without a call.
  void Add(const DirectorySet& directories) ABSL_LOCKS_EXCLUDED(mu_);

  absl::StatusOr<std::vector<DirectoryPtr>> Read(
      absl::Span<const DirectoryLocation> locations) override
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::Status Fetch(const Release& release,
                     absl::Span<const DirectoryLocation> locations)
      ABSL_LOCKS_EXCLUDED(mu_);
  bool Has(const Digest& digest) ABSL_LOCKS_EXCLUDED(mu_);

  Server& server_;
  const std::vector<ReleasePtr> releases_;
  absl::Mutex mu_;
  DirectorySet directories_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_REMOTE_TREES_H_
