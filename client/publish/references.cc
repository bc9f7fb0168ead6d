#include "client/publish/references.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "release/limits.h"

namespace modcast {
namespace {

// The directories that a .pth file adds to sys.path.
absl::StatusOr<std::vector<fs::path>> PthDirectories(const Node& file,
                                                     Workspace& workspace) {
  if (file.size > kChunkSize) return Invalid("it is too large for a .pth file");
  ASSIGN_OR_RETURN(const std::string text, workspace.ReadBlob(file.digest));
  std::vector<fs::path> directories;
  for (const absl::string_view raw : absl::StrSplit(text, '\n')) {
    const std::string line(Trim(raw));
    if (line.empty() || line[0] == '#' || line.starts_with("import ") ||
        line.starts_with("import\t")) {
      continue;
    }
    const fs::path path = fs::path(line).lexically_normal();
    if (path.is_absolute() || *path.begin() == "..") {
      return Invalid(
          "it names ", line, ", which is outside the release;",
          " --exclude it, and publish that directory as another input");
    }
    directories.push_back(path);
  }
  return directories;
}

// Paths in site-packages that `draft` refers to.
absl::StatusOr<std::vector<fs::path>> Referents(const Draft& draft,
                                                Workspace& workspace) {
  std::vector<fs::path> referents;
  for (const auto& [path, node] : Below(draft.files, kSiteRoot)) {
    if (!node.is_symlink() && !path.ends_with(".pth")) continue;
    const fs::path own = fs::path(path).lexically_relative(kSiteRoot);
    if (node.is_symlink()) {
      referents.push_back((own.parent_path() / node.target).lexically_normal());
    } else if (node.is_file() && !own.has_parent_path()) {
      ASSIGN_OR_RETURN(const auto directories,
                       Annotate(PthDirectories(node, workspace), own.native()));
      referents.insert(referents.end(), directories.begin(), directories.end());
    }
  }
  return referents;
}

}  // namespace

absl::Status RequireReferents(std::vector<Draft>& drafts,
                              Workspace& workspace) {
  // One owner will do: those that share an entry are fetched together.
  absl::flat_hash_map<std::string, std::string> owners;
  for (const Draft& draft : drafts) {
    for (const std::string& entry : draft.distribution.entries) {
      owners.try_emplace(entry, draft.distribution.name);
    }
  }
  for (Draft& draft : drafts) {
    ASSIGN_OR_RETURN(const auto referents,
                     Annotate(Referents(draft, workspace), draft.input));
    for (const fs::path& referent : referents) {
      const auto it = owners.find(referent.begin()->native());
      if (it != owners.end() && it->second != draft.distribution.name) {
        draft.distribution.requirements.push_back(it->second);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
