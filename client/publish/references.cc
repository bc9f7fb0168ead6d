#include "client/publish/references.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/publish/elf.h"
#include "release/limits.h"
#include "release/names.h"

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
          "it names ", Printable(line), ", which is outside the release;",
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
    const bool is_library =
        path.ends_with(".so") || absl::StrContains(path, ".so.");
    if (!node.is_symlink() && !is_library && !path.ends_with(".pth")) continue;
    const fs::path own = fs::path(path).lexically_relative(kSiteRoot);
    if (node.is_symlink()) {
      referents.push_back((own.parent_path() / node.target).lexically_normal());
    } else if (node.is_file() && is_library) {
      for (const std::string& text : LibrarySearchPath(node, workspace)) {
        absl::string_view rest = text;
        if (absl::ConsumePrefix(&rest, "$ORIGIN/") ||
            absl::ConsumePrefix(&rest, "${ORIGIN}/")) {
          referents.push_back((own.parent_path() / absl::StrCat("./", rest))
                                  .lexically_normal());
        }
      }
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
  for (Draft& draft : drafts) {
    ASSIGN_OR_RETURN(const auto referents,
                     Annotate(Referents(draft, workspace), draft.input));
    for (const fs::path& referent : referents) {
      const std::string top(TopLevelName(referent.begin()->native()));
      const auto is_top = [&](const std::string& entry) {
        return TopLevelName(entry) == top;
      };
      if (CheckFileName(top).ok() &&
          std::ranges::none_of(draft.distribution.entries, is_top)) {
        draft.distribution.requirements.push_back(top);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
