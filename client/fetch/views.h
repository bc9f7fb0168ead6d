#ifndef MODCAST_CLIENT_FETCH_VIEWS_H_
#define MODCAST_CLIENT_FETCH_VIEWS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/lru_cache.h"
#include "client/cache/eviction.h"
#include "client/cache/view.h"

namespace modcast {

// Opens the cache's views, and keeps the cache to its size without taking what
// a process may still import. Thread-safe.
class Views {
 public:
  explicit Views(CacheLayout layout) : layout_(std::move(layout)) {}

  // These count as a use of the view. Find() gives null unless it is open.
  std::shared_ptr<View> Find(const Digest& release, const ViewSpec& spec)
      ABSL_LOCKS_EXCLUDED(eviction_mu_);
  absl::StatusOr<std::shared_ptr<View>> Open(const ReleasePtr& release,
                                             const ViewSpec& spec)
      ABSL_LOCKS_EXCLUDED(eviction_mu_, opening_mu_);

  // Has the current view of `spec` checked again, if it is another release's
  // and has the layer of `release`.
  absl::Status DoubtSuccessor(const Digest& release, const ViewSpec& spec)
      ABSL_LOCKS_EXCLUDED(eviction_mu_, opening_mu_);

  // The size that the last process to ask has in its settings.
  uint64_t capacity() const { return capacity_; }
  void set_capacity(uint64_t bytes) { capacity_ = bytes; }
  // Trims to that size, if the cache may be past it now that it has grown by up
  // to `growth`. The last view used stays, or a release that does not fit would
  // be fetched at every start. These two are for one thread.
  absl::Status TrimAfter(uint64_t growth);
  // The same, if that may remove more than it last did: the size has been
  // lowered, or was not reached and other releases are running now. Call it
  // every kViewGraceTime.
  absl::Status TrimIfDue();
  absl::StatusOr<Evicted> TrimTo(uint64_t capacity, bool spare_last = false)
      ABSL_LOCKS_EXCLUDED(eviction_mu_);

 private:
  static constexpr size_t kMaxPlannedUnits = 20'000;

  absl::Status Trim();

  const CacheLayout layout_;
  // Shared while a view is looked for or opened, until it has been touched.
  absl::Mutex eviction_mu_;
  absl::Mutex opening_mu_;
  absl::Mutex trimming_mu_;
  LruCache<std::string, View> open_{kMaxPlannedUnits};
  std::atomic<uint64_t> capacity_ = UINT64_MAX;
  // What the last trim was for, and left.
  uint64_t trimmed_to_ = UINT64_MAX;
  uint64_t size_ = UINT64_MAX;  // With the growth since.
  absl::Time measured_ = absl::InfinitePast();
  absl::flat_hash_set<Digest> running_;
  // Whether it may have spared views only because they had just been used.
  bool unsettled_ = false;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_VIEWS_H_
