#include "client/publish/assemble.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "client/publish/references.h"
#include "release/names.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

std::string Describe(const Draft& draft) {
  return absl::StrCat(draft.distribution.Label(), " (from ", draft.input, ")");
}

void Erase(Draft& draft, const std::string& path) {
  for (PathMap* nodes : {&draft.files, &draft.metadata}) {
    const auto below = Below(*nodes, path);
    nodes->erase(below.begin(), below.end());
    nodes->erase(path);
  }
}

absl::Status BuildTrees(Draft& draft, Workspace& workspace) {
  Distribution& distribution = draft.distribution;
  ASSIGN_OR_RETURN(distribution.files, workspace.AddTree(draft.files));
  ASSIGN_OR_RETURN(distribution.metadata, workspace.AddTree(draft.metadata));
  RETURN_IF_ERROR(ListTree(distribution.files, workspace).status());
  ASSIGN_OR_RETURN(distribution.entries,
                   NamesInRoot(distribution.files, kSiteRoot, workspace));
  ASSIGN_OR_RETURN(distribution.scripts,
                   NamesInRoot(distribution.files, kScriptsRoot, workspace));
  return absl::OkStatus();
}

class Assembler {
 public:
  Assembler(const std::vector<std::string>& preferred, Workspace& workspace)
      : preferred_(preferred), workspace_(workspace) {}

  // Drafts of one name and tags must come one after another.
  absl::Status Add(Draft draft) {
    if (drafts_.empty() ||
        drafts_.back().distribution.name != draft.distribution.name ||
        drafts_.back().distribution.tags != draft.distribution.tags) {
      drafts_.push_back(std::move(draft));
      return absl::OkStatus();
    }
    Draft& kept = drafts_.back();
    if (kept.files == draft.files && kept.metadata == draft.metadata) {
      return absl::OkStatus();
    }
    if (kept.metadata.empty() && draft.metadata.empty()) {
      return MergeSources(kept, draft);
    }
    ASSIGN_OR_RETURN(const Draft* loser, Loser(kept, draft, "are one project"));
    if (loser == &kept) kept = std::move(draft);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Draft>> Finish() && {
    std::vector<Distribution> distributions;
    for (Draft& draft : drafts_) {
      RETURN_IF_ERROR(Annotate(BuildTrees(draft, workspace_), draft.input));
      distributions.push_back(draft.distribution);
    }
    ASSIGN_OR_RETURN(const auto conflicts,
                     FindConflicts(distributions, workspace_));
    std::vector<Draft*> losers;
    for (const auto& [path, first, second] : conflicts) {
      ASSIGN_OR_RETURN(losers.emplace_back(),
                       LoserAt(drafts_[first - distributions.data()],
                               drafts_[second - distributions.data()], path));
      Erase(*losers.back(), path);
    }
    std::ranges::sort(losers);
    losers.erase(std::ranges::unique(losers).begin(), losers.end());
    for (Draft* loser : losers) RETURN_IF_ERROR(BuildTrees(*loser, workspace_));
    RETURN_IF_ERROR(RequireReferents(drafts_, workspace_));
    return std::move(drafts_);
  }

 private:
  size_t Rank(const Draft& draft) const {
    const auto names_it = [&](const std::string& name) {
      return NormalizeProjectName(name) ==
                 NormalizeProjectName(draft.distribution.name) ||
             (fs::path(name) / "").lexically_normal() ==
                 (fs::path(draft.input) / "").lexically_normal();
    };
    return std::ranges::find_if(preferred_, names_it) - preferred_.begin();
  }

  absl::StatusOr<Draft*> Loser(Draft& a, Draft& b,
                               const std::string& how) const {
    if (Rank(a) != Rank(b)) return Rank(a) < Rank(b) ? &b : &a;
    return Invalid(Describe(a), " and ", Describe(b), " ", how,
                   "; leave one out, or pick the winner with --prefer INPUT");
  }

  absl::StatusOr<Draft*> LoserAt(Draft& a, Draft& b,
                                 const std::string& path) const {
    return Loser(a, b,
                 "have different contents at " + Printable(DisplayPath(path)));
  }

  absl::Status MergeSources(Draft& kept, Draft& other) const {
    std::vector<std::string> clashes;
    for (const auto& [path, node] : other.files) {
      const auto it = kept.files.find(path);
      if (it != kept.files.end() && !CanMerge(it->second, node)) {
        clashes.push_back(path);
      }
    }
    for (const std::string& path : clashes) {
      ASSIGN_OR_RETURN(Draft * loser, LoserAt(kept, other, path));
      Erase(*loser, path);
    }
    kept.files.merge(other.files);
    if (other.distribution.kind == Distribution::Kind::kSource) {
      kept.distribution.kind = Distribution::Kind::kSource;
    }
    return absl::OkStatus();
  }

  const std::vector<std::string>& preferred_;
  Workspace& workspace_;
  std::vector<Draft> drafts_;
};

}  // namespace

absl::StatusOr<std::vector<Draft>> Assemble(
    std::vector<Draft> drafts, const std::vector<std::string>& preferred,
    Workspace& workspace) {
  for (Draft& draft : drafts) {
    std::vector<std::string>& tags = draft.distribution.tags;
    std::ranges::sort(tags);
    tags.erase(std::ranges::unique(tags).begin(), tags.end());
  }
  std::ranges::stable_sort(drafts, {}, [](const Draft& draft) {
    return std::tie(draft.distribution.name, draft.distribution.tags);
  });
  Assembler assembler(preferred, workspace);
  for (Draft& draft : drafts) RETURN_IF_ERROR(assembler.Add(std::move(draft)));
  return std::move(assembler).Finish();
}

}  // namespace modcast
