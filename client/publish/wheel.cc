#include "client/publish/wheel.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unzip.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/publish/project.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

absl::Status Damaged() {
  return Invalid("the archive is damaged, or is not a zip file");
}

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
    if (scheme == "data") return JoinPath(kDataRoot, rest);
    if (scheme == "headers") {
      return absl::StrCat(kDataRoot, "/include/",
                          parts[0].substr(0, parts[0].find('-')), "/", rest);
    }
  }
  return Invalid(
      "a .data directory holds only purelib, platlib, scripts, data and "
      "headers");
}

absl::Status Inflate(unzFile archive, Workspace::Consumer consume) {
  if (unzOpenCurrentFile(archive) != UNZ_OK) return Damaged();
  std::array<char, 1 << 17> buffer;
  int size = 0;
  while ((size = unzReadCurrentFile(archive, buffer.data(), buffer.size())) >
         0) {
    RETURN_IF_ERROR(consume({buffer.data(), static_cast<size_t>(size)}));
  }
  // Closing is what compares the checksum.
  return size == 0 && unzCloseCurrentFile(archive) == UNZ_OK ? absl::OkStatus()
                                                             : Damaged();
}

absl::Status AddMember(unzFile archive, const std::string& name,
                       const unz_file_info64& info, Workspace& workspace,
                       PathMap& nodes) {
  ASSIGN_OR_RETURN(const std::string place, PlaceOf(name));
  if (place.empty()) return absl::OkStatus();
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED) {
    return Invalid("it is compressed with something other than deflate");
  }
  const auto mode = static_cast<mode_t>(info.external_fa >> 16);
  ASSIGN_OR_RETURN(nodes[place],
                   workspace.AddStream(info.uncompressed_size,
                                       S_ISREG(mode) && (mode & 0111) != 0,
                                       [&](Workspace::Consumer consume) {
                                         return Inflate(archive, consume);
                                       }));
  return absl::OkStatus();
}

absl::StatusOr<PathMap> Unpack(const fs::path& path, Workspace& workspace) {
  RETURN_IF_ERROR(File::Open(path, O_RDONLY).status());
  const std::unique_ptr<void, decltype(&unzClose)> archive(
      unzOpen64(path.c_str()), unzClose);
  unz_global_info64 whole;
  if (!archive || unzGetGlobalInfo64(archive.get(), &whole) != UNZ_OK) {
    return Damaged();
  }
  if (whole.number_entry > kMaxTreeEntries) {
    return Invalid("it has more than ", kMaxTreeEntries, " files");
  }
  PathMap nodes;
  for (uint64_t i = 0; i < whole.number_entry; ++i) {
    unz_file_info64 info;
    std::array<char, kMaxPathSize> name;
    if ((i > 0 && unzGoToNextFile(archive.get()) != UNZ_OK) ||
        unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(),
                                nullptr, 0, nullptr, 0) != UNZ_OK) {
      return Damaged();
    }
    if (info.size_filename > name.size()) {
      return Invalid("a path is longer than ", kMaxPathSize, " bytes");
    }
    const std::string member(name.data(), info.size_filename);
    RETURN_IF_ERROR(
        Annotate(AddMember(archive.get(), member, info, workspace, nodes),
                 Printable(member)));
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
