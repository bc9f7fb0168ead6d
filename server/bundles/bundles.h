#ifndef MODCAST_SERVER_BUNDLES_BUNDLES_H_
#define MODCAST_SERVER_BUNDLES_BUNDLES_H_

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "base/lru_cache.h"
#include "base/threads.h"
#include "release/bundle.h"
#include "server/bundles/segment_cache.h"
#include "server/store/store.h"

namespace modcast {

struct BundleId {
  Node tree;
  std::optional<Node> base;
};

// Makes the segments of bundles from the store, and keeps them. Thread-safe.
class Bundles {
 public:
  Bundles(Store& store, SegmentCache& cache) : store_(store), cache_(cache) {}
  ~Bundles() { stopping_ = true; }

  // A compressed segment. Callers that ask at once share one build.
  absl::StatusOr<FramePtr> Segment(const BundleId& bundle, size_t index);

  // Builds the whole bundles of `release` in the background, so that the first
  // host to ask does not wait for them.
  void Prepare(ReleasePtr release);

 private:
  static constexpr size_t kPlannedNodes = 4'000'000;

  absl::StatusOr<std::shared_ptr<const BundlePlan>> Plan(
      const BundleId& bundle);
  absl::StatusOr<FramePtr> Build(const BundleId& bundle, size_t index);
  absl::Status BuildAll(const Release& release);

  Store& store_;
  SegmentCache& cache_;
  LruCache<std::string, const BundlePlan> plans_{kPlannedNodes};
  // A segment is built under the lock that its name hashes to.
  std::array<absl::Mutex, 256> build_locks_;
  std::atomic<bool> stopping_ = false;
  ThreadPool preparer_{1};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_BUNDLES_BUNDLES_H_
