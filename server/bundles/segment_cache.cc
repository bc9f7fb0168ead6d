#include "server/bundles/segment_cache.h"

#include <unistd.h>

#include <utility>

#include "absl/hash/hash.h"
#include "base/compression.h"
#include "release/bundle.h"

namespace modcast {

absl::StatusOr<std::unique_ptr<SegmentCache>> SegmentCache::Open(
    const fs::path& directory, uint64_t capacity) {
  RETURN_IF_ERROR(MakeDirectories(directory, 0700));
  std::unique_ptr<SegmentCache> cache(new SegmentCache(directory, capacity));
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(directory));
  for (const fs::directory_entry& entry : entries) {
    // A dot-file was being written when a server died.
    if (entry.path().filename().native()[0] == '.')
      unlink(entry.path().c_str());
    std::error_code error;
    const uint64_t size = entry.file_size(error);
    if (!error) cache->Remember({entry.path().filename(), size, std::nullopt});
  }
  return cache;
}

bool SegmentCache::Contains(const std::string& name) {
  const absl::MutexLock lock(&mu_);
  return positions_.contains(name);
}

bool SegmentCache::IsChecked(const std::string& name) {
  const absl::MutexLock lock(&mu_);
  const auto it = positions_.find(name);
  return it != positions_.end() && it->second->checksum.has_value();
}

FramePtr SegmentCache::Find(const std::string& name,
                            std::optional<absl::string_view> expected) {
  Item item;
  {
    const absl::MutexLock lock(&mu_);
    const auto it = positions_.find(name);
    if (it == positions_.end()) return nullptr;
    item = *it->second;
    items_.splice(items_.begin(), items_, it->second);
  }
  if (FramePtr frame = hot_.Find(name)) return frame;
  const auto file = File::Open(directory_ / name, O_RDONLY);
  if (!file.ok()) return nullptr;
  absl::StatusOr<std::string> read = file->ReadAt(0, item.size);
  if (!read.ok()) return nullptr;
  FramePtr frame = std::make_shared<const std::string>(*std::move(read));
  const size_t checksum = absl::HashOf(*frame);
  if (!item.checksum) {
    const absl::StatusOr<std::string> bytes = Decompress(*frame, kSegmentSize);
    if (!bytes.ok() || (expected && *expected != *bytes)) return nullptr;
  } else if (item.checksum != checksum) {
    return nullptr;
  }
  // One host alone, with a large release, must not fill the memory.
  const absl::Time now = absl::Now();
  if (now - item.last_read < kHotInterval) {
    hot_.Insert(name, frame, item.size);
  }
  Remember({name, item.size, checksum, now});
  return frame;
}

absl::Status SegmentCache::Insert(const std::string& name,
                                  absl::string_view frame) {
  hot_.Erase(name);
  RETURN_IF_ERROR(ReplaceFile(directory_ / name, frame));
  Remember({name, frame.size(), absl::HashOf(frame)});
  return absl::OkStatus();
}

void SegmentCache::Remember(Item item) {
  const absl::MutexLock lock(&mu_);
  const auto [it, added] = positions_.try_emplace(item.name);
  if (!added) {
    total_size_ -= it->second->size;
    items_.erase(it->second);
  }
  total_size_ += item.size;
  it->second = items_.insert(items_.begin(), std::move(item));
  while (total_size_ > capacity_) {
    const Item& oldest = items_.back();
    unlink((directory_ / oldest.name).c_str());
    total_size_ -= oldest.size;
    positions_.erase(oldest.name);
    items_.pop_back();
  }
}

}  // namespace modcast
