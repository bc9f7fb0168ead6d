#ifndef MODCAST_SERVER_BUNDLES_SEGMENT_CACHE_H_
#define MODCAST_SERVER_BUNDLES_SEGMENT_CACHE_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/file.h"
#include "base/lru_cache.h"

namespace modcast {

using FramePtr = std::shared_ptr<const std::string>;

// Compressed segments in a directory, up to a total size. Nothing is synced:
// each read is checked. Thread-safe.
class SegmentCache {
 public:
  static absl::StatusOr<std::unique_ptr<SegmentCache>> Open(
      const fs::path& directory, uint64_t capacity);

  bool Contains(const std::string& name) ABSL_LOCKS_EXCLUDED(mu_);
  // Whether the segment was written or found sound since this was opened.
  bool IsChecked(const std::string& name) ABSL_LOCKS_EXCLUDED(mu_);
  // Null if the segment is absent or damaged, or if it has not been checked
  // yet and does not decompress to `expected`.
  FramePtr Find(const std::string& name,
                std::optional<absl::string_view> expected = std::nullopt)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Evicts the least recently used to make room.
  absl::Status Insert(const std::string& name, absl::string_view frame)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  // A segment that is read twice within this time is also kept in memory.
  static constexpr absl::Duration kHotInterval = absl::Seconds(10);
  static constexpr size_t kHotSize = size_t{256} << 20;

  struct Item {
    std::string name;
    uint64_t size;
    // Of the file as it was written, or first found sound.
    std::optional<size_t> checksum;
    absl::Time last_read = absl::InfinitePast();
  };

  SegmentCache(fs::path directory, uint64_t capacity)
      : directory_(std::move(directory)), capacity_(capacity) {}

  // Makes `item` the most recently used.
  void Remember(Item item) ABSL_LOCKS_EXCLUDED(mu_);

  const fs::path directory_;
  const uint64_t capacity_;
  LruCache<std::string, const std::string> hot_{kHotSize};
  absl::Mutex mu_;
  uint64_t total_size_ ABSL_GUARDED_BY(mu_) = 0;
  std::list<Item> items_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string, std::list<Item>::iterator> positions_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_BUNDLES_SEGMENT_CACHE_H_
