#include "client/publish/wheel.h"

#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/publish/project.h"
#include "client/publish/regular_file.h"
#include "client/publish/zip_archive.h"
#include "release/names.h"

namespace modcast {
namespace {

// The place in a tree of the archive's member `name`; "" if it is left out.
absl::StatusOr<std::string> PlaceOf(const std::string& name) {
  std::vector<std::string> parts = absl::StrSplit(name, '/', absl::SkipEmpty());
  std::erase(parts, ".");
  if (name.starts_with('/') || std::ranges::count(parts, "..") > 0) {
    return Invalid("the path leads out of the wheel");
  }
  if (parts.empty() || name.ends_with('/') ||
      std::ranges::count(parts, "__pycache__") > 0) {
    return "";
  }
  for (const std::string& part : parts) RETURN_IF_ERROR(CheckFileName(part));
  if (parts.size() == 1 || !parts[0].ends_with(".data")) {
    return InSite(absl::StrJoin(parts, "/"));
  }
  const std::string& scheme = parts[1];
  const std::string rest = absl::StrJoin(parts.begin() + 2, parts.end(), "/");
  if (!rest.empty()) {
    if (scheme == "purelib" || scheme == "platlib") return InSite(rest);
    if (scheme == "scripts") return JoinPath(kScriptsRoot, rest);
    if (scheme == "data") return InPrefix(rest);
    if (scheme == "headers") {
      return absl::StrCat(kDataRoot, "/include/",
                          parts[0].substr(0, parts[0].find('-')), "/", rest);
    }
  }
  return Invalid(
      "a .data directory holds only purelib, platlib, scripts, data and "
      "headers");
}

absl::Status AddMember(const File& archive, const ZipMember& member,
                       Workspace& workspace, PathMap& nodes) {
  ASSIGN_OR_RETURN(const std::string place, PlaceOf(member.name));
  if (place.empty()) return absl::OkStatus();
  const bool executable = S_ISREG(member.mode) && (member.mode & 0111) != 0;
  ASSIGN_OR_RETURN(nodes[place],
                   workspace.AddStream(member.size, executable,
                                       [&](Workspace::Consumer consume) {
                                         return ReadZipMember(archive, member,
                                                              consume);
                                       }));
  return absl::OkStatus();
}

absl::StatusOr<PathMap> Unpack(const fs::path& path, Workspace& workspace) {
  ASSIGN_OR_RETURN(const File archive, OpenRegularFile(path));
  ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZip(archive));
  PathMap nodes;
  for (const ZipMember& member : members) {
    RETURN_IF_ERROR(Annotate(AddMember(archive, member, workspace, nodes),
                             Printable(member.name)));
  }
  return nodes;
}

absl::StatusOr<std::string> FindMetadataEntry(const PathMap& nodes) {
  std::set<std::string> entries;
  for (const auto& [path, node] : Below(nodes, kSiteRoot)) {
    const std::vector<std::string> parts =
        absl::StrSplit(path, absl::MaxSplits('/', 2));
    if (parts.size() == 3 && parts[1].ends_with(".dist-info")) {
      entries.insert(parts[1]);
    }
  }
  if (entries.size() == 1) return *entries.begin();
  return Invalid("a wheel has one .dist-info directory, but this has ",
                 entries.size());
}

}  // namespace

absl::StatusOr<Draft> ReadWheel(const fs::path& path, Workspace& workspace) {
  static const LazyRE2 kFileName = {
      R"([^-]+-[^-]+(?:-\d[^-]*)?-([\w.]+-[\w.]+-[\w.]+))"};
  ASSIGN_OR_RETURN(PathMap nodes, Unpack(path, workspace));
  ASSIGN_OR_RETURN(const std::string entry, FindMetadataEntry(nodes));
  ASSIGN_OR_RETURN(Draft draft,
                   DraftProject(std::move(nodes), entry, workspace));
  // Installers go by the file's name. WHEEL serves for one that was renamed.
  if (std::string tags;
      RE2::FullMatch(path.stem().string(), *kFileName, &tags)) {
    ASSIGN_OR_RETURN(draft.distribution.tags, ExpandTags(tags));
  }
  return draft;
}

}  // namespace modcast
