#include "client/publish/directory_scan.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/threads.h"
#include "client/publish/draft.h"
#include "release/limits.h"
#include "release/names.h"
#include "release/tree_walk.h"

namespace modcast {
namespace {

// A path in the tree, and the file that it comes from.
using Found = std::vector<std::pair<std::string, fs::path>>;

std::string PlainGlob(absl::string_view spelling) {
  return std::string(
      absl::StripSuffix(absl::StripPrefix(Trim(spelling), "./"), "/"));
}

bool MatchesEnd(const std::string& glob, const std::string& path) {
  for (size_t start = 0; fnmatch(glob.c_str(), &path[start], 0) != 0; ++start) {
    start = path.find('/', start);
    if (start == std::string::npos) return false;
  }
  return true;
}

// Whether `glob` spells out the directory `path` on its way to something.
bool LeadsThrough(const std::string& glob, const std::string& path) {
  for (size_t slash = glob.find('/', 1); slash != std::string::npos;
       slash = glob.find('/', slash + 1)) {
    if (glob[slash - 1] != '*' && MatchesEnd(glob.substr(0, slash), path))
      return true;
  }
  return false;
}

bool HoldsAny(const std::set<std::string>& paths, const std::string& path) {
  const auto below = paths.lower_bound(path + "/");
  return paths.contains(path) ||
         (below != paths.end() && below->starts_with(path + "/"));
}

// The target for the symlink `link`, which is at `path` of a tree that has the
// directory `root` at `root_path`.
absl::StatusOr<std::string> LinkTarget(const fs::path& link,
                                       const std::string& path,
                                       const fs::path& root,
                                       const std::string& root_path,
                                       const PathMap& nodes) {
  std::error_code error;
  const fs::path written = fs::read_symlink(link, error);
  if (error) return FileError("read", link, error);
  const fs::path real =
      fs::weakly_canonical(fs::absolute(link).parent_path() / written, error);
  if (error) return FileError("follow", link, error);
  const fs::path inside = real.lexically_relative(fs::canonical(root, error));
  const auto refuse = [&](absl::string_view reason) {
    return Invalid("the symlink ", link.string(), " points to ",
                   written.string(), reason);
  };
  if (inside.empty() || *inside.begin() == "..") {
    return refuse(", outside the input; copy that in, or --exclude the link");
  }
  const std::string real_path =
      inside == "." ? root_path : JoinPath(root_path, inside.native());
  if (Exists(real) && inside != "." && !nodes.contains(real_path)) {
    return refuse(", which is left out; --include that, or --exclude the link");
  }
  // A link is kept as written if its first step stays among what is published.
  const fs::path parent = fs::path(path).parent_path();
  if (CheckSymlink(path, written.native()).ok() &&
      nodes.contains((parent / written).lexically_normal())) {
    return written;
  }
  return fs::path(real_path).lexically_relative(parent);
}

}  // namespace

bool IsVirtualEnvironment(const fs::path& directory) {
  return Exists(directory / "pyvenv.cfg") || Exists(directory / "conda-meta");
}

bool DirectoryScanner::Matches(const std::vector<std::string>& globs,
                               const std::string& path) {
  bool matches = false;
  for (const std::string& glob : globs) {
    if (!MatchesEnd(PlainGlob(glob), path)) continue;
    matches = true;
    const absl::MutexLock lock(&mu_);
    matched_.insert(&glob);
  }
  return matches;
}

bool DirectoryScanner::IsExcluded(const std::string& path) {
  return Matches(rules_.exclude, path);
}

std::vector<std::string> DirectoryScanner::IdleGlobs() const {
  std::vector<std::string> idle;
  const absl::MutexLock lock(&mu_);
  for (const auto& [flag, globs] : {std::pair("--include ", &rules_.include),
                                    std::pair("--exclude ", &rules_.exclude)}) {
    for (const std::string& glob : *globs) {
      if (!matched_.contains(&glob)) idle.push_back(flag + glob);
    }
  }
  return idle;
}

DirectoryScanner::Verdict DirectoryScanner::Judge(
    const fs::directory_entry& entry, const std::string& path, bool in_passage,
    const std::set<std::string>& owned) {
  std::error_code ignored;
  const bool is_link = entry.is_symlink(ignored);
  const bool is_directory = entry.is_directory(ignored);
  const std::string name = entry.path().filename();
  if (IsExcluded(path) ||
      (!is_link && !is_directory && !entry.is_regular_file(ignored))) {
    return Verdict::kLeaveOut;
  }
  if (Matches(rules_.include, path)) return Verdict::kTake;
  if (!in_passage && name != "__pycache__" &&
      (HoldsAny(owned, path) ||
       (name[0] != '.' && !(is_directory && IsVirtualEnvironment(entry))))) {
    return Verdict::kTake;
  }
  const auto leads_through = [&](const std::string& glob) {
    return LeadsThrough(PlainGlob(glob), path);
  };
  return is_directory && !is_link &&
                 std::ranges::any_of(rules_.include, leads_through)
             ? Verdict::kPassage
             : Verdict::kLeaveOut;
}

std::vector<std::string> DirectoryScanner::left_out() const {
  const absl::MutexLock lock(&mu_);
  std::vector<std::string> paths = left_out_;
  std::ranges::sort(paths, {}, [](const std::string& path) {
    return std::pair<bool, absl::string_view>(path.ends_with("__pycache__"),
                                              path);
  });
  return paths;
}

absl::StatusOr<PathMap> DirectoryScanner::Scan(
    const fs::path& directory, const std::string& place,
    const std::set<std::string>& owned) {
  PathMap nodes;
  Found files;
  Found links;
  std::set<std::string> passages;
  for (Found queue = {{place, directory}}; !queue.empty();) {
    const auto [parent, parent_directory] = std::move(queue.back());
    queue.pop_back();
    ASSIGN_OR_RETURN(const auto entries, ListDirectory(parent_directory));
    for (const fs::directory_entry& entry : entries) {
      const std::string name = entry.path().filename();
      const std::string path = JoinPath(parent, name);
      const Verdict verdict =
          Judge(entry, path, passages.contains(parent), owned);
      if (verdict == Verdict::kLeaveOut) {
        const absl::MutexLock lock(&mu_);
        left_out_.push_back(path);
        continue;
      }
      if (const absl::Status bad = CheckFileName(name); !bad.ok()) {
        return Invalid(bad.message(), parent.empty() ? "" : ", in ", parent,
                       "; rename it, or --exclude it");
      }
      if (verdict == Verdict::kPassage) passages.insert(path);
      nodes[InSite(path)] = Node::EmptyDirectory();
      std::error_code ignored;
      (entry.is_symlink(ignored)     ? links
       : entry.is_directory(ignored) ? queue
                                     : files)
          .emplace_back(path, entry.path());
    }
    if (nodes.size() > kMaxTreeEntries) {
      return Invalid("it has more than ", kMaxTreeEntries, " files");
    }
  }
  // More threads than cores, since the files may be on a network share.
  RETURN_IF_ERROR(ParallelFor(
      files.size(), 4 * UsableCores(), [&](size_t i) -> absl::Status {
        ASSIGN_OR_RETURN(nodes.at(InSite(files[i].first)),
                         workspace_.AddFile(files[i].second));
        return absl::OkStatus();
      }));
  const std::string root_path = place.empty() ? kSiteRoot : InSite(place);
  for (const auto& [path, link] : links) {
    ASSIGN_OR_RETURN(
        std::string target,
        LinkTarget(link, InSite(path), directory, root_path, nodes));
    nodes[InSite(path)] = Node::Symlink(std::move(target));
  }
  return nodes;
}

}  // namespace modcast
