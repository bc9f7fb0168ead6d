#include "client/fetch/view_changes.h"

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/strip.h"
#include "client/cache/held_trees.h"
#include "client/remote/remote_trees.h"
#include "release/difference.h"
#include "release/names.h"

namespace modcast {
namespace {

// Something as it was, and as it is.
template <typename T>
struct Versions {
  T before;
  T after;
};

// The tree of each slot that is in use, in either view. A slot that is in use
// in just one of them still has both of its trees.
std::map<std::string, Versions<Node>> TreesInUse(
    const ViewPlan& before, const ViewPlan& after,
    absl::Span<const std::string> loaded) {
  std::map<std::string, Versions<Node>> trees;
  for (const ViewPlan* plan : {&before, &after}) {
    for (const size_t unit : UnitsInUse(*plan, loaded)) {
      for (const Unit::Member& member : plan->units()[unit].members) {
        trees[member.slot] = {Node::EmptyDirectory(), Node::EmptyDirectory()};
      }
    }
  }
  for (const ViewPlan* plan : {&before, &after}) {
    for (const Unit& unit : plan->units()) {
      for (const Unit::Member& member : unit.members) {
        const auto it = trees.find(member.slot);
        if (it == trees.end()) continue;
        (plan == &before ? it->second.before : it->second.after) = member.files;
      }
    }
  }
  return trees;
}

void AddEntriesOnlyIn(const ViewPlan& plan, const ViewPlan& other,
                      absl::string_view sign, std::set<std::string>& changes) {
  for (const Unit& unit : plan.units()) {
    for (const std::string& entry : unit.entries) {
      if (other.names().contains(TopLevelName(entry))) continue;
      changes.insert(absl::StrCat(sign, entry));
    }
  }
}

}  // namespace

std::vector<size_t> UnitsInUse(const ViewPlan& plan,
                               absl::Span<const std::string> loaded) {
  std::vector<size_t> units = plan.ForStartup();
  for (const std::string& name : loaded) {
    for (const size_t unit : plan.ForName(name)) units.push_back(unit);
  }
  return plan.Closure(units);
}

absl::StatusOr<std::vector<std::string>> ListViewChanges(
    const ViewPlan& before, const ViewPlan& after,
    absl::Span<const std::string> loaded, const CacheLayout& layout,
    Server& server, std::vector<ReleasePtr> releases) {
  RemoteTrees directories(server, std::move(releases));
  DirectorySet empty;
  ASSIGN_OR_RETURN(Directory nothing, Directory::Create({}));
  empty.Add(std::move(nothing));
  directories.Add(empty);

  // By path, since a file may move from one distribution to another.
  std::map<std::string, Versions<std::optional<Node>>> files;
  for (const auto& [slot, trees] : TreesInUse(before, after, loaded)) {
    if (trees.before == trees.after) continue;
    for (const Node& tree : {trees.before, trees.after}) {
      if (const auto held = HeldTrees(layout).FindNearest(tree.digest, slot)) {
        directories.Add(held->directories);
      }
    }
    ASSIGN_OR_RETURN(const std::vector<FileChange> changes,
                     CompareTrees(trees.before, trees.after, directories));
    for (const FileChange& change : changes) {
      if (change.before) files[change.path].before = change.before;
      if (change.after) files[change.path].after = change.after;
    }
  }

  std::set<std::string> changes;
  for (const auto& [tree_path, file] : files) {
    absl::string_view path = tree_path;
    if (file.before == file.after ||
        !absl::ConsumePrefix(&path, absl::StrCat(kSiteRoot, "/"))) {
      continue;
    }
    const char* const if_there = file.after ? "~" : "-";
    changes.insert(absl::StrCat(file.before ? if_there : "+", path));
  }
  AddEntriesOnlyIn(after, before, "+", changes);
  AddEntriesOnlyIn(before, after, "-", changes);
  return std::vector<std::string>(changes.begin(), changes.end());
}

std::vector<std::string> SourceNames(const ViewPlan& plan) {
  std::vector<std::string> names;
  for (const Distribution* distribution : plan.selection().distributions()) {
    if (distribution->kind == Distribution::Kind::kProject) continue;
    for (const std::string& entry : distribution->entries) {
      names.emplace_back(TopLevelName(entry));
    }
  }
  return names;
}

}  // namespace modcast
