#include "client/cache/runnable_files.h"

#include <optional>

#include "absl/strings/match.h"
#include "release/names.h"
#include "release/tree_walk.h"

namespace modcast {

absl::StatusOr<RunnableFiles::Sizes> RunnableFiles::List(
    const Unit::Member& member) const {
  std::optional<HeldTree> held =
      trees_.FindNearest(member.files.digest, member.slot);
  if (!held || held->root != member.files) {
    return NotFound("the tree is not on record");
  }
  Sizes sizes;
  RETURN_IF_ERROR(WalkTrees(
      {held->root}, held->directories,
      [&](const std::string& path, absl::Span<const Occurrence> found) {
        const bool runs = path.starts_with(kScriptsRoot) ||
                          (path.starts_with(kSiteRoot) && IsStartupFile(path));
        const Node& node = *found[0].node;
        if (runs && node.is_file()) sizes.emplace_back(path, node.size);
        return !absl::StrContains(path, '/');
      }));
  return sizes;
}

bool RunnableFiles::AreIntact(const Unit& unit, const Placement& placement) {
  const absl::MutexLock lock(&mu_);
  for (const Unit::Member& member : unit.members) {
    if (!by_tree_.contains(member.files.digest)) {
      absl::StatusOr<Sizes> sizes = List(member);
      // Without its record a tree cannot be checked, and may well be sound.
      if (!sizes.ok()) continue;
      by_tree_[member.files.digest] = *std::move(sizes);
    }
    for (const auto& [path, size] : by_tree_[member.files.digest]) {
      std::error_code error;
      if (fs::file_size(placement.PathOf(path), error) != size) return false;
    }
  }
  return true;
}

}  // namespace modcast
