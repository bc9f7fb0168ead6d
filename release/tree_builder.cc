#include "release/tree_builder.h"

#include <utility>

#include "base/text.h"

namespace modcast {
namespace {

// Builds the directory whose path, with its slash, is `prefix`. Everything
// below a directory is contiguous in the map, and `next` moves past it.
absl::StatusOr<Node> BuildDirectory(const std::string& prefix,
                                    PathMap::const_iterator& next,
                                    PathMap::const_iterator end,
                                    DirectorySet& directories) {
  Directory::Entries entries;
  while (next != end && next->first.starts_with(prefix)) {
    const std::string& path = next->first;
    const size_t slash = path.find('/', prefix.size());
    if (slash == std::string::npos) {
      entries[path.substr(prefix.size())] = (next++)->second;
      continue;
    }
    const auto [it, added] =
        entries.try_emplace(path.substr(prefix.size(), slash - prefix.size()));
    if (!added && !it->second.is_directory()) {
      return Invalid(Printable(it->first), " is both a file and a directory");
    }
    ASSIGN_OR_RETURN(it->second, BuildDirectory(path.substr(0, slash + 1), next,
                                                end, directories));
  }
  ASSIGN_OR_RETURN(Directory directory, Directory::Create(std::move(entries)));
  return directories.Add(std::move(directory));
}

}  // namespace

absl::StatusOr<Node> BuildTree(const PathMap& nodes,
                               DirectorySet& directories) {
  directories.Add(*Directory::Create({}));
  auto next = nodes.begin();
  return BuildDirectory("", next, nodes.end(), directories);
}

}  // namespace modcast
