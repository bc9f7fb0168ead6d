#include "release/lookup.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "release/names.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

constexpr int kMaxSymlinkHops = 40;  // As in Linux.

// A path in site-packages. A directory may be merged from several trees.
struct Place {
  std::vector<std::string> parts;  // Without symlinks. Empty for the root.
  Node node = Node::EmptyDirectory();
  std::vector<DirectoryLocation> directories;
};

class Navigator {
 public:
  Navigator(const Selection& selection, DirectorySource& source)
      : selection_(selection), source_(source) {}

  // Follows `parts` from `place`. ".." is not allowed.
  absl::StatusOr<std::optional<Place>> Descend(
      Place place, absl::Span<const std::string> parts) {
    int hops = 0;
    return Follow(std::move(place), parts, hops);
  }

  // The file in `place` that module `stem` would be loaded from, and its name.
  absl::StatusOr<std::optional<std::pair<std::string, Node>>> ModuleFile(
      const Place& place, const std::string& stem) {
    ASSIGN_OR_RETURN(const auto names, CandidateNames(place, stem));
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const auto found, Descend(place, {name}));
      if (found && found->node.is_file()) return std::pair(name, found->node);
    }
    return std::nullopt;
  }

 private:
  // `hops` counts every link on the way, not their depth: a few links that each
  // name the next twice would otherwise take for ever.
  absl::StatusOr<std::optional<Place>> Follow(
      Place place, absl::Span<const std::string> parts, int& hops) {
    for (const std::string& part : parts) {
      ASSIGN_OR_RETURN(std::optional<Place> child, Child(place, part));
      if (child && child->node.is_symlink()) {
        if (++hops > kMaxSymlinkHops) return std::nullopt;
        ASSIGN_OR_RETURN(child, Follow({}, LinkTarget(place, *child), hops));
      }
      if (!child) return std::nullopt;
      place = *std::move(child);
    }
    return place;
  }

  static std::vector<std::string> LinkTarget(const Place& parent,
                                             const Place& link) {
    std::vector<std::string> parts = parent.parts;
    for (const absl::string_view part : absl::StrSplit(link.node.target, '/')) {
      if (part == ".." && !parts.empty()) {
        parts.pop_back();
      } else if (part != ".") {
        parts.emplace_back(part);
      }
    }
    return parts;
  }

  // The directories of `place` that may hold an entry for `name`.
  absl::StatusOr<std::vector<DirectoryLocation>> DirectoriesFor(
      const Place& place, const std::string& name) {
    if (!place.parts.empty()) return place.directories;
    std::vector<DirectoryLocation> sites;
    for (const Distribution* provider :
         selection_.Providers(TopLevelName(name))) {
      const Digest& tree = name == provider->metadata_entry
                               ? provider->metadata.digest
                               : provider->files.digest;
      ASSIGN_OR_RETURN(const auto root, source_.ReadOne({tree, "", tree}));
      if (const Node* site = root->Find(kSiteRoot)) {
        sites.push_back({tree, kSiteRoot, site->digest});
      }
    }
    return sites;
  }

  absl::StatusOr<std::optional<Place>> Child(const Place& place,
                                             const std::string& name) {
    ASSIGN_OR_RETURN(const auto locations, DirectoriesFor(place, name));
    ASSIGN_OR_RETURN(const auto directories, source_.Read(locations));
    std::optional<Place> child;
    for (size_t i = 0; i < directories.size(); ++i) {
      const Node* node = directories[i]->Find(name);
      if (node == nullptr) continue;
      if (!child) {
        child = Place{.parts = place.parts, .node = *node};
        child->parts.push_back(name);
      }
      // An empty directory is not stored, so it cannot be read.
      if (node->count > 0) {
        child->directories.push_back({locations[i].tree,
                                      JoinPath(locations[i].path, name),
                                      node->digest});
      }
    }
    return child;
  }

  absl::StatusOr<std::vector<std::string>> CandidateNames(
      const Place& place, const std::string& stem) {
    std::vector<std::string> names;
    if (const auto& interpreter = selection_.interpreter()) {
      for (const std::string& suffix : interpreter->ModuleSuffixes()) {
        names.push_back(stem + suffix);
      }
      return names;
    }
    // With no interpreter to go by, any extension module will do.
    const std::string prefix = stem + ".";
    ASSIGN_OR_RETURN(const auto locations, DirectoriesFor(place, stem));
    ASSIGN_OR_RETURN(const auto directories, source_.Read(locations));
    for (const DirectoryPtr& directory : directories) {
      const Directory::Entries& entries = directory->entries();
      for (auto it = entries.lower_bound(prefix);
           it != entries.end() && it->first.starts_with(prefix); ++it) {
        if (it->first.ends_with(".so")) names.push_back(it->first);
      }
    }
    names.insert(names.end(), {stem + ".py", stem + ".pyc"});
    return names;
  }

  const Selection& selection_;
  DirectorySource& source_;
};

}  // namespace

absl::StatusOr<std::optional<Node>> FindPath(const Selection& selection,
                                             DirectorySource& source,
                                             absl::string_view path) {
  const std::vector<std::string> parts = absl::StrSplit(path, '/');
  for (const std::string& part : parts) RETURN_IF_ERROR(CheckFileName(part));
  ASSIGN_OR_RETURN(const std::optional<Place> place,
                   Navigator(selection, source).Descend({}, parts));
  if (!place) return std::nullopt;
  return place->node;
}

absl::StatusOr<FoundModule> FindModule(const Selection& selection,
                                       DirectorySource& source,
                                       absl::string_view dotted_name) {
  ASSIGN_OR_RETURN(const auto parts, SplitModuleName(dotted_name));
  RETURN_IF_ERROR(selection.CheckFits(parts[0]));
  const auto absent = [&] {
    return NotFound("release ", selection.release().id().ShortHex(),
                    " has no module named '", Printable(dotted_name), "'");
  };
  Navigator navigator(selection, source);
  Place place;
  std::string path;
  FoundModule found{.kind = FoundModule::Kind::kNamespace};
  for (const std::string& part : parts) {
    if (found.kind == FoundModule::Kind::kModule) return absent();
    const std::string parent = std::exchange(path, JoinPath(path, part));
    ASSIGN_OR_RETURN(auto directory, navigator.Descend(place, {part}));
    if (directory && !directory->node.is_directory()) directory.reset();
    if (directory) {
      ASSIGN_OR_RETURN(auto init, navigator.ModuleFile(*directory, "__init__"));
      if (init) {
        found = {FoundModule::Kind::kPackage, JoinPath(path, init->first),
                 init->second, path};
        place = *std::move(directory);
        continue;
      }
    }
    ASSIGN_OR_RETURN(const auto file, navigator.ModuleFile(place, part));
    if (file) {
      found = {FoundModule::Kind::kModule, JoinPath(parent, file->first),
               file->second, ""};
    } else if (directory) {
      found = {.kind = FoundModule::Kind::kNamespace, .directory = path};
      place = *std::move(directory);
    } else {
      return absent();
    }
  }
  return found;
}

absl::StatusOr<std::map<std::string, Node>> ListPath(
    const Release& release, absl::string_view site_path, bool recursive,
    DirectorySource& trees) {
  const std::string wanted =
      std::filesystem::path(absl::StrCat(kSiteRoot, "/", site_path, "/"))
          .lexically_normal()
          .parent_path();
  if (!(wanted + "/").starts_with(JoinPath(kSiteRoot, ""))) {
    return Invalid(Printable(site_path), " leads out of the release");
  }
  const std::string top = wanted.substr(0, wanted.find('/', sizeof kSiteRoot));
  std::vector<Node> roots;
  for (const Distribution& distribution : release.distributions()) {
    const auto is_top = [&](const std::string& entry) {
      return top == kSiteRoot || top == JoinPath(kSiteRoot, entry);
    };
    if (std::ranges::any_of(distribution.entries, is_top)) {
      roots.push_back(distribution.files);
    }
    if (is_top(distribution.metadata_entry))
      roots.push_back(distribution.metadata);
  }
  std::map<std::string, Node> entries;
  bool exists = wanted == kSiteRoot;
  RETURN_IF_ERROR(WalkTrees(
      roots, trees,
      [&](const std::string& path, absl::Span<const Occurrence> found) {
        const bool below = path.starts_with(wanted + "/");
        exists |= path == wanted;
        if (below || (path == wanted && !found[0].node->is_directory())) {
          Node& node = entries[std::string(DisplayPath(path))] = *found[0].node;
          for (const Occurrence& other : found.subspan(1)) {
            if (node.is_directory()) node.size += other.node->size;
          }
        }
        return below ? recursive
                     : path.empty() || (wanted + "/").starts_with(path + "/");
      }));
  if (exists) return entries;
  return NotFound("release ", release.id().ShortHex(), " has no path ",
                  Printable(DisplayPath(wanted)));
}

}  // namespace modcast
