#include "client/publish/assemble.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/threads.h"
#include "client/publish/references.h"
#include "release/names.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

std::string Describe(const Draft& draft) {
  return absl::StrCat(draft.distribution.Label(), " (from ", draft.input, ")");
}

fs::path PlainPath(const fs::path& path) {
  return (path / "").lexically_normal();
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

// Whether two of one name are for hosts to choose between.
bool AreVariants(const Distribution& a, const Distribution& b) {
  return !a.tags.empty() && !b.tags.empty() && a.tags != b.tags &&
         (a.version == b.version || !HaveInCommon(a.tags, b.tags));
}

class Assembler {
 public:
  Assembler(std::set<fs::path> inputs,
            const std::vector<std::string>& preferred, Workspace& workspace)
      : inputs_(std::move(inputs)),
        preferred_(preferred),
        workspace_(workspace) {}

  // Drafts of one name must come one after another.
  absl::Status Add(Draft draft) {
    for (size_t i = drafts_.size(); i-- > 0;) {
      Draft& kept = drafts_[i];
      if (kept.distribution.name != draft.distribution.name) break;
      if (AreVariants(kept.distribution, draft.distribution)) continue;
      if (kept.distribution.tags == draft.distribution.tags &&
          kept.files == draft.files && kept.metadata == draft.metadata) {
        return absl::OkStatus();
      }
      if (kept.metadata.empty() && draft.metadata.empty()) {
        return MergeSources(kept, draft);
      }
      ASSIGN_OR_RETURN(const Draft* loser, Loser(kept, draft, "have one name"));
      if (loser == &draft) return absl::OkStatus();
      drafts_.erase(drafts_.begin() + static_cast<ptrdiff_t>(i));
    }
    drafts_.push_back(std::move(draft));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Draft>> Finish() && {
    RETURN_IF_ERROR(ParallelFor(drafts_.size(), UsableCores(), [&](size_t i) {
      return Annotate(BuildTrees(drafts_[i], workspace_), drafts_[i].input);
    }));
    RETURN_IF_ERROR(SettleConflicts());
    RETURN_IF_ERROR(RequireReferents(drafts_, workspace_));
    return std::move(drafts_);
  }

  // Lower is more preferred.
  size_t Rank(const Draft& draft) const {
    const auto names_it = [&](const std::string& name) {
      return inputs_.contains(PlainPath(name))
                 ? PlainPath(name) == PlainPath(draft.input)
                 : NormalizeProjectName(name) ==
                       NormalizeProjectName(draft.distribution.name);
    };
    return std::ranges::find_if(preferred_, names_it) - preferred_.begin();
  }

 private:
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

  absl::Status SettleConflicts() {
    const std::vector<Distribution> distributions = DistributionsOf(drafts_);
    ASSIGN_OR_RETURN(auto conflicts, FindConflicts(distributions, workspace_));
    const auto draft_of = [&](const Distribution* distribution) {
      return &drafts_[distribution - distributions.data()];
    };
    // Two that have both lost to a third no longer conflict.
    std::ranges::sort(conflicts, {}, [&](const Conflict& conflict) {
      const auto& [path, first, second] = conflict;
      return std::tuple(
          std::min(Rank(*draft_of(first)), Rank(*draft_of(second))),
          absl::string_view(path), first, second);
    });
    std::set<std::pair<Draft*, std::string>> lost;
    std::set<Draft*> losers;
    for (const auto& [path, first, second] : conflicts) {
      Draft* a = draft_of(first);
      Draft* b = draft_of(second);
      if (lost.contains({a, path}) || lost.contains({b, path})) continue;
      ASSIGN_OR_RETURN(Draft * loser, LoserAt(*a, *b, path));
      Erase(*loser, path);
      lost.emplace(loser, path);
      losers.insert(loser);
    }
    for (Draft* loser : losers) RETURN_IF_ERROR(BuildTrees(*loser, workspace_));
    return absl::OkStatus();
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

  const std::set<fs::path> inputs_;
  const std::vector<std::string>& preferred_;
  Workspace& workspace_;
  std::vector<Draft> drafts_;
};

}  // namespace

absl::StatusOr<std::vector<Draft>> Assemble(
    std::vector<Draft> drafts, const std::vector<std::string>& preferred,
    Workspace& workspace) {
  std::set<fs::path> inputs;
  for (Draft& draft : drafts) {
    inputs.insert(PlainPath(draft.input));
    std::vector<std::string>& tags = draft.distribution.tags;
    std::ranges::sort(tags);
    tags.erase(std::ranges::unique(tags).begin(), tags.end());
  }
  Assembler assembler(std::move(inputs), preferred, workspace);
  // With the preferred first, a tie is met only where nobody wins.
  std::ranges::sort(drafts, {}, [&](const Draft& draft) {
    return std::tuple_cat(std::tie(draft.distribution.name),
                          std::tuple(assembler.Rank(draft)),
                          std::tie(draft.input, draft.distribution.version,
                                   draft.distribution.tags));
  });
  for (Draft& draft : drafts) RETURN_IF_ERROR(assembler.Add(std::move(draft)));
  return std::move(assembler).Finish();
}

}  // namespace modcast
