#include "client/publish/site_directory.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <re2/re2.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/publish/project.h"
#include "client/publish/project_metadata.h"
#include "client/publish/regular_file.h"
#include "client/publish/source_tree.h"
#include "release/record.h"

namespace modcast {
namespace {

struct Installed {
  std::string metadata_entry;
  std::vector<std::string> paths;  // From RECORD, relative to site-packages.
  bool published = true;
  PathMap nodes;
};

// The directory of an editable install, from its direct_url.json.
std::optional<fs::path> EditableSource(const fs::path& metadata) {
  google::protobuf::Struct origin;
  const std::string json =
      ReadProjectFile(metadata / "direct_url.json").value_or("{}");
  if (!google::protobuf::util::JsonStringToMessage(json, &origin).ok())
    return {};
  auto& fields = *origin.mutable_fields();
  auto& directory =
      *fields["dir_info"].mutable_struct_value()->mutable_fields();
  if (!directory["editable"].bool_value()) return std::nullopt;
  absl::string_view url =
      absl::StripPrefix(fields["url"].string_value(), "file://");
  std::string path;
  while (!url.empty()) {
    const bool escaped = url[0] == '%' && url.size() >= 3;
    path += escaped ? absl::HexStringToBytes(url.substr(1, 2))[0] : url[0];
    url.remove_prefix(escaped ? 3 : 1);
  }
  return path;
}

absl::StatusOr<std::vector<Installed>> FindInstalled(const fs::path& site,
                                                     DirectoryScanner& scanner,
                                                     SiteContents& contents) {
  std::vector<Installed> projects;
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(site));
  for (const fs::path& entry : entries) {
    const std::string name = entry.filename();
    if (name.ends_with(".egg-link") && !scanner.IsExcluded(name)) {
      return Invalid(name,
                     " is an editable install; --exclude it, and name the",
                     " project's own directory as another input");
    }
    if (!name.ends_with(".dist-info") || !Exists(entry / "RECORD")) continue;
    ASSIGN_OR_RETURN(const std::string record,
                     ReadProjectFile(entry / "RECORD"));
    Installed& project =
        projects.emplace_back(Installed{.metadata_entry = name});
    for (const fs::path path : RecordedPaths(record)) {
      project.paths.push_back(
          (site / path).lexically_normal().lexically_relative(site));
    }
    // The modcast that runs a program is the host's, not the release's.
    project.published =
        !name.starts_with("modcast-") && !scanner.IsExcluded(name);
    if (auto source = EditableSource(entry); source && project.published) {
      contents.editable_projects.push_back(*std::move(source));
      project.published = false;
    }
  }
  return projects;
}

std::string TopLevelPath(const std::string& path) {
  return path.substr(0, path.find('/', sizeof kSiteRoot));
}

// Moves each node of `nodes` to the project that owns it. A file that no RECORD
// lists goes to the project that alone has its top-level directory.
void Distribute(PathMap& nodes, std::vector<Installed>& projects) {
  std::map<std::string, std::set<Installed*>> top_level_owners;
  std::set<std::string> taken;
  for (Installed& project : projects) {
    top_level_owners[InSite(project.metadata_entry)].insert(&project);
    for (const std::string& path : project.paths) {
      const auto it = nodes.find(InSite(path));
      if (it == nodes.end() || it->second.is_directory()) continue;
      project.nodes.insert(*it);
      top_level_owners[TopLevelPath(it->first)].insert(&project);
      // Its directories are implied, and would make projects of their own.
      for (fs::path above = it->first;
           above != kSiteRoot && taken.insert(above).second;) {
        above = above.parent_path();
      }
    }
  }
  PathMap rest;
  for (const auto& [path, node] : nodes) {
    const std::string top = TopLevelPath(path);
    const std::set<Installed*>& owners = top_level_owners[top];
    if (taken.contains(path)) continue;
    // The rest of a namespace package may well be someone else's.
    if (owners.size() == 1 &&
        (top.ends_with(".dist-info") || nodes.contains(top + "/__init__.py"))) {
      (*owners.begin())->nodes[path] = node;
      continue;
    }
    rest[path] = node;
    for (fs::path above = fs::path(path).parent_path(); above != kSiteRoot;
         above = above.parent_path()) {
      rest.try_emplace(above, Node::EmptyDirectory());
    }
  }
  nodes = std::move(rest);
}

absl::Status AddPrefixFiles(Installed& project, const fs::path& site,
                            const fs::path& prefix, Workspace& workspace) {
  for (const std::string& path : project.paths) {
    if (!path.starts_with("../") || absl::StrContains(path, "__pycache__/"))
      continue;
    const fs::path file = (site / path).lexically_normal();
    const std::string inside = file.lexically_relative(prefix);
    std::error_code ignored;
    if (inside.starts_with("../") || !fs::is_regular_file(file, ignored))
      continue;
    ASSIGN_OR_RETURN(project.nodes[InPrefix(inside)], workspace.AddFile(file));
  }
  return absl::OkStatus();
}

// The prefix of PREFIX/lib/python3.N/site-packages.
std::optional<fs::path> PrefixOf(const fs::path& site) {
  static const LazyRE2 kSite = {
      R"((?s)(.*/)lib(?:64)?/python3[^/]*/site-packages)", RE2::Latin1};
  std::string prefix;
  if (!RE2::FullMatch(site.native(), *kSite, &prefix)) return std::nullopt;
  return prefix;
}

// `pip install --target` puts scripts and data in the directory itself, but
// records them where it first wrote them.
void RebaseOnTarget(Installed& project) {
  for (std::string& path : project.paths) {
    path = std::string(absl::StripPrefix(path, "../../"));
  }
}

void MoveTargetScripts(Installed& project) {
  const std::string bin = InSite("bin");
  if (project.nodes.contains(bin + "/__init__.py")) return;
  const auto below = Below(project.nodes, bin);
  for (const auto& [path, node] : PathMap(below.begin(), below.end())) {
    if (!node.is_file()) continue;
    project.nodes.erase(path);
    project.nodes[kScriptsRoot + path.substr(bin.size())] = node;
  }
}

// A release has one distribution of a name, so what no RECORD lists joins the
// project that it is named like.
absl::StatusOr<std::vector<Draft>> Join(std::vector<Draft> projects,
                                        std::vector<Draft> sources) {
  std::map<std::string, size_t> by_name;
  for (size_t i = 0; i < projects.size(); ++i) {
    const Distribution& project = projects[i].distribution;
    if (const auto [it, added] = by_name.try_emplace(project.name, i); !added) {
      return Invalid("it has both ",
                     projects[it->second].distribution.metadata_entry, " and ",
                     project.metadata_entry,
                     "; --exclude the one that is left over");
    }
  }
  for (Draft& source : sources) {
    if (const auto it = by_name.find(source.distribution.name);
        it != by_name.end()) {
      projects[it->second].files.merge(source.files);
    } else {
      projects.push_back(std::move(source));
    }
  }
  return projects;
}

}  // namespace

absl::StatusOr<SiteContents> ReadSiteDirectory(const fs::path& directory,
                                               DirectoryScanner& scanner,
                                               Workspace& workspace) {
  const fs::path site =
      fs::absolute(directory / "").lexically_normal().parent_path();
  const std::optional<fs::path> prefix = PrefixOf(site);
  SiteContents contents;
  ASSIGN_OR_RETURN(auto projects, FindInstalled(site, scanner, contents));
  std::set<std::string> owned;
  for (Installed& project : projects) {
    if (!prefix) RebaseOnTarget(project);
    owned.insert(project.paths.begin(), project.paths.end());
  }
  ASSIGN_OR_RETURN(PathMap nodes, scanner.Scan(directory, "", owned));
  if (prefix) {
    // With these, virtualenv and uv patch the one environment that they made.
    nodes.erase(InSite("_virtualenv.pth"));
    nodes.erase(InSite("_virtualenv.py"));
  }
  if (!projects.empty()) Distribute(nodes, projects);
  std::vector<Draft> installed;
  for (Installed& project : projects) {
    if (!project.published) continue;
    if (prefix) {
      RETURN_IF_ERROR(AddPrefixFiles(project, site, *prefix, workspace));
    } else {
      MoveTargetScripts(project);
    }
    ASSIGN_OR_RETURN(installed.emplace_back(),
                     Annotate(DraftProject(std::move(project.nodes),
                                           project.metadata_entry, workspace),
                              project.metadata_entry));
  }
  ASSIGN_OR_RETURN(contents.drafts, Join(std::move(installed),
                                         SplitSourceTree(nodes, directory)));
  return contents;
}

absl::StatusOr<fs::path> FindSitePackages(const fs::path& prefix) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : EntriesOf(prefix / "lib")) {
    std::error_code ignored;
    if (entry.path().filename().string().starts_with("python3") &&
        !entry.is_symlink(ignored) &&
        IsDirectory(entry.path() / "site-packages")) {
      found.push_back(entry.path() / "site-packages");
    }
  }
  if (found.size() == 1) return found[0];
  return Invalid("it has ", found.size(), " lib/python3*/site-packages",
                 " directories; name the one to publish");
}

}  // namespace modcast
