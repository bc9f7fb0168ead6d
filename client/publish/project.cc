#include "client/publish/project.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/publish/project_metadata.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

// The text of one of the project's metadata files; "" if there is none.
absl::StatusOr<std::string> ReadMetadataFile(const Draft& draft,
                                             const std::string& name,
                                             Workspace& workspace) {
  const auto it = draft.metadata.find(
      InSite(JoinPath(draft.distribution.metadata_entry, name)));
  if (it == draft.metadata.end() || !it->second.is_file()) return "";
  if (it->second.size > kMaxEncodingSize) return Invalid(name, " is too large");
  return workspace.ReadBlob(it->second.digest);
}

absl::Status ReadIdentity(Draft& draft, Workspace& workspace) {
  Distribution& project = draft.distribution;
  ASSIGN_OR_RETURN(const auto metadata,
                   ReadMetadataFile(draft, "METADATA", workspace));
  const std::vector<std::string> names = HeaderValues(metadata, "Name");
  const std::vector<std::string> versions = HeaderValues(metadata, "Version");
  if (names.empty() || versions.empty()) {
    return Invalid(Printable(project.metadata_entry),
                   "/METADATA is missing, or lacks a Name or a Version");
  }
  project.name = NormalizeProjectName(names[0]);
  project.version = versions[0];
  project.requirements = RequiredProjects(metadata);

  ASSIGN_OR_RETURN(const auto wheel,
                   ReadMetadataFile(draft, "WHEEL", workspace));
  for (const std::string& version : HeaderValues(wheel, "Wheel-Version")) {
    if (!version.starts_with("1.")) {
      return Invalid("it has Wheel-Version ", Printable(version),
                     ", and this modcast reads only 1.x");
    }
  }
  for (const std::string& set : HeaderValues(wheel, "Tag")) {
    const auto tags = ExpandTags(set).value_or(std::vector<std::string>());
    project.tags.insert(project.tags.end(), tags.begin(), tags.end());
    if (constexpr size_t kMaxTags = 4096; project.tags.size() > kMaxTags) {
      return Invalid("its WHEEL file lists more than ", kMaxTags, " tags");
    }
  }
  return absl::OkStatus();
}

// Points a Python script at python3, whatever path an installer wrote there.
absl::StatusOr<Node> RewriteShebang(Node script, Workspace& workspace) {
  // The second form is how pip and uv write a path that is long or has spaces.
  static const LazyRE2 kShebang = {
      R"(#!(?:[^\n]*[/ ])?pythonw?(?:3[\d.]*t?)?(?:[ \t\r][^\n]*)?\n|)"
      R"(#!/bin/sh\n'''exec' [^\n]*\n' '''\n)",
      RE2::Latin1};
  constexpr uint64_t kLongestShebang = 8192;
  script.kind = Node::Kind::kExecutable;
  ASSIGN_OR_RETURN(const std::string start,
                   workspace.ReadPart(script.digest, 0,
                                      std::min(script.size, kLongestShebang)));
  re2::StringPiece rest = start;
  if (!RE2::Consume(&rest, *kShebang)) return script;
  const uint64_t skipped = start.size() - rest.size();
  return workspace.AddStream(
      kPythonShebang.size() + script.size - skipped, /*executable=*/true,
      [&](Workspace::Consumer consume) -> absl::Status {
        RETURN_IF_ERROR(consume(kPythonShebang));
        for (uint64_t at = skipped; at < script.size; at += kChunkSize) {
          ASSIGN_OR_RETURN(
              const std::string piece,
              workspace.ReadPart(script.digest, at,
                                 std::min(kChunkSize, script.size - at)));
          RETURN_IF_ERROR(consume(piece));
        }
        return absl::OkStatus();
      });
}

absl::Status MakeScripts(Draft& draft, Workspace& workspace) {
  for (auto& [path, node] : draft.files) {
    if (node.is_file() && path.starts_with(JoinPath(kScriptsRoot, ""))) {
      ASSIGN_OR_RETURN(node, RewriteShebang(node, workspace));
    }
  }
  ASSIGN_OR_RETURN(const auto entry_points,
                   ReadMetadataFile(draft, "entry_points.txt", workspace));
  ASSIGN_OR_RETURN(const auto scripts, EntryPointScripts(entry_points));
  for (const auto& [name, text] : scripts) {
    ASSIGN_OR_RETURN(draft.files[JoinPath(kScriptsRoot, name)],
                     workspace.AddBytes(text, /*executable=*/true));
  }
  return absl::OkStatus();
}

}  // namespace

std::string InPrefix(absl::string_view path) {
  static const LazyRE2 kSite = {R"((?s)lib/python3[^/]*/site-packages/(.+))"};
  if (std::string rest; RE2::FullMatch(std::string(path), *kSite, &rest)) {
    return InSite(rest);
  }
  const bool is_script = absl::ConsumePrefix(&path, "bin/");
  return JoinPath(is_script ? kScriptsRoot : kDataRoot, path);
}

absl::StatusOr<Draft> DraftProject(PathMap nodes,
                                   const std::string& metadata_entry,
                                   Workspace& workspace) {
  Draft draft{.distribution = {.kind = Distribution::Kind::kProject,
                               .metadata_entry = metadata_entry}};
  const std::string directory = InSite(metadata_entry);
  const auto below = Below(nodes, directory);
  draft.metadata.insert(below.begin(), below.end());
  nodes.erase(below.begin(), below.end());
  nodes.erase(directory);
  draft.files = std::move(nodes);
  // These tell of one installation, not of the project.
  for (const char* name : {"REQUESTED", "direct_url.json", "uv_cache.json",
                           "uv_build.json", "RECORD.jws", "RECORD.p7s"}) {
    draft.metadata.erase(JoinPath(directory, name));
  }
  RETURN_IF_ERROR(ReadIdentity(draft, workspace));
  RETURN_IF_ERROR(MakeScripts(draft, workspace));
  ASSIGN_OR_RETURN(draft.metadata[JoinPath(directory, "INSTALLER")],
                   workspace.AddBytes("modcast\n"));
  const std::string record = JoinPath(directory, "RECORD");
  ASSIGN_OR_RETURN(
      draft.metadata[record],
      workspace.AddBytes(WriteRecord(draft.files, draft.metadata, record)));
  return draft;
}

}  // namespace modcast
