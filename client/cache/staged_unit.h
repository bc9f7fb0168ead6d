#ifndef MODCAST_CLIENT_CACHE_STAGED_UNIT_H_
#define MODCAST_CLIENT_CACHE_STAGED_UNIT_H_

#include <memory>
#include <string>
#include <vector>

#include "client/cache/held_trees.h"
#include "client/cache/staged_tree.h"
#include "client/cache/view.h"

namespace modcast {

// One unit on its way into a view. Its trees are named by position. Different
// threads may stage different trees at once.
class StagedUnit {
 public:
  // Does no I/O.
  StagedUnit(const CacheLayout& layout, std::shared_ptr<View> view,
             size_t unit);
  // Removes what was staged and not committed.
  ~StagedUnit();

  size_t tree_count() const { return parts_.size(); }
  const Node& tree(size_t index) const { return parts_[index].root; }

  // Starts, or starts again, on a tree. With `reuse`, it builds on the nearest
  // tree that the host holds. The result lives until the next call for `index`.
  absl::StatusOr<StagedTree*> Begin(size_t index, bool reuse);

  // Makes the unit visible, once each of its trees has been finished.
  absl::Status Commit();

 private:
  struct Part {
    Node root;
    std::string slot;
    bool is_bytecode = false;
    std::unique_ptr<StagedTree> staged;
  };

  const Unit& planned() const { return view_->plan().units()[unit_]; }
  fs::path StagedPackPath(size_t index) const;
  StagedTree::Sharing SharingWith(const Placement& base) const;
  absl::Status CheckMembersAgree() const;
  absl::Status WriteIndex() const;
  // Replaces any files that are there, but keeps what programs have written.
  absl::Status MoveIn() const;
  // Saves and removes the metadata of other versions of `entry`'s project.
  absl::Status RemoveRivals(const std::string& entry) const;
  // So that its files can be told from programs' own.
  absl::Status RecordInPrefix() const;

  const CacheLayout layout_;
  const std::shared_ptr<View> view_;
  const size_t unit_;
  const fs::path directory_;
  // For each member: its files, and then its bytecode, of those that it has.
  std::vector<Part> parts_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_STAGED_UNIT_H_
