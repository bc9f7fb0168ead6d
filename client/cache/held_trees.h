#ifndef MODCAST_CLIENT_CACHE_HELD_TREES_H_
#define MODCAST_CLIENT_CACHE_HELD_TREES_H_

#include <optional>
#include <string>
#include <utility>

#include "client/cache/cache_layout.h"
#include "release/tree.h"

namespace modcast {

// A tree that this host has laid out before. Its files may have been damaged or
// removed since: check each one before using it.
struct HeldTree {
  Node root;
  DirectorySet directories;
  Placement placement;  // Unused for bytecode, which is in a pack.
};

// The record of which trees are on this host, and where. Thread-safe.
class HeldTrees {
 public:
  explicit HeldTrees(CacheLayout layout) : layout_(std::move(layout)) {}

  // The tree itself, or else the last one that filled `slot`, or nothing.
  std::optional<HeldTree> FindNearest(const Digest& tree,
                                      const std::string& slot) const;

  absl::Status Record(const std::string& slot, const HeldTree& tree) const;

 private:
  absl::StatusOr<HeldTree> Read(const fs::path& path) const;
  fs::path SlotPath(const std::string& slot) const;

  CacheLayout layout_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_HELD_TREES_H_
