#include "release/tree_walk.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

// The directories of one depth that are to be entered. Those with one path are
// neighbours.
struct Level {
  struct Origin {
    size_t tree;
    Node node;
  };
  std::vector<DirectoryLocation> locations;
  std::vector<Origin> origins;
};

absl::Status CheckPlacement(const std::string& path, const Node& node) {
  if (path.size() > kMaxPathSize) {
    return Invalid("a path is longer than ", kMaxPathSize,
                   " bytes: ", Printable(path.substr(0, 80)), "...");
  }
  if (!absl::StrContains(path, '/') &&
      (!node.is_directory() ||
       (path != kSiteRoot && path != kScriptsRoot && path != kDataRoot))) {
    return Invalid("a tree's root may not hold ", Printable(path));
  }
  // In a prefix these are the places of the other two roots, and of the cache's
  // own notes.
  static const LazyRE2 kReserved = {
      R"(data/(bin|\.modcast|lib/python[^/]*/site-packages))"};
  if (path.starts_with(kDataRoot) && RE2::FullMatch(path, *kReserved)) {
    return Invalid("data files may not go in ",
                   Printable(path.substr(sizeof kDataRoot)));
  }
  return node.is_symlink() ? CheckSymlink(path, node.target) : absl::OkStatus();
}

}  // namespace

const Node* NodeIn(absl::Span<const Occurrence> occurrences, size_t tree) {
  const auto* it = std::ranges::find(occurrences, tree, &Occurrence::tree);
  return it == occurrences.end() ? nullptr : it->node;
}

absl::Status WalkTrees(absl::Span<const Node> roots, DirectorySource& source,
                       TreeVisitor visit) {
  Level next;
  const auto show = [&](const std::string& path,
                        absl::Span<const Occurrence> all) -> absl::Status {
    ASSIGN_OR_RETURN(const bool enter, visit(path, all));
    for (const auto& [tree, node] : all) {
      if (!enter || !node->is_directory()) continue;
      if (*node == Node::EmptyDirectory()) continue;
      next.locations.push_back({roots[tree].digest, path, node->digest});
      next.origins.push_back({tree, *node});
    }
    return absl::OkStatus();
  };

  std::vector<Occurrence> top;
  for (size_t i = 0; i < roots.size(); ++i) top.push_back({i, &roots[i]});
  RETURN_IF_ERROR(show("", top));
  while (!next.locations.empty()) {
    const Level level = std::exchange(next, {});
    ASSIGN_OR_RETURN(const auto directories, source.Read(level.locations));
    for (size_t i = 0; i < directories.size();) {
      const std::string& path = level.locations[i].path;
      std::map<absl::string_view, std::vector<Occurrence>> children;
      for (; i < directories.size() && level.locations[i].path == path; ++i) {
        if (directories[i]->node() != level.origins[i].node) {
          return Invalid("the directory '", Printable(path),
                         "' is not what its parent says");
        }
        for (const auto& [name, node] : directories[i]->entries()) {
          children[name].push_back({level.origins[i].tree, &node});
        }
      }
      for (const auto& [name, occurrences] : children) {
        RETURN_IF_ERROR(show(JoinPath(path, name), occurrences));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Listing> ListTree(const Node& root, DirectorySource& source) {
  Listing listing;
  size_t size = 0;
  RETURN_IF_ERROR(WalkTrees(
      {root}, source,
      [&](const std::string& path,
          absl::Span<const Occurrence> found) -> absl::StatusOr<bool> {
        if (path.empty()) return true;
        RETURN_IF_ERROR(CheckPlacement(path, *found[0].node));
        // Directories may repeat, so a few of them can make a vast tree.
        size += path.size() + found[0].node->target.size();
        if (size > kMaxListingSize) {
          return Invalid("a distribution's paths take more than ",
                         kMaxListingSize >> 20, " MiB in all; split it");
        }
        listing.push_back({path, *found[0].node});
        return true;
      }));
  return listing;
}

absl::Status CheckSymlink(absl::string_view path, absl::string_view target) {
  bool inside = absl::ConsumePrefix(&path, JoinPath(kSiteRoot, "")) &&
                target.size() <= kMaxPathSize;
  if (inside && target != ".") {
    auto depth = std::ranges::count(path, '/');
    bool climbing = true;
    for (const absl::string_view part : absl::StrSplit(target, '/')) {
      climbing = climbing && part == "..";
      inside = inside && (climbing ? --depth >= 0 : CheckFileName(part).ok());
    }
  }
  if (inside) return absl::OkStatus();
  return Invalid("the symlink ", Printable(path), " points to ",
                 Printable(target), ", outside the tree");
}

}  // namespace modcast
