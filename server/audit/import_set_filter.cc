#include "server/audit/import_set_filter.h"

#include <fnmatch.h>

#include <algorithm>

#include "release/lookup.h"
#include "release/tree_walk.h"

namespace modcast {
namespace {

bool HasFitting(const ModuleSet& set, const std::string& glob) {
  const std::string prefix = FixedPrefix(glob);
  for (auto name = std::ranges::lower_bound(set.names(), prefix);
       name != set.names().end() && name->starts_with(prefix); ++name) {
    if (fnmatch(glob.c_str(), name->c_str(), 0) == 0) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<bool> ImportSetFilter::MayTake(const ImportSet& import_set) {
  ASSIGN_OR_RETURN(const Match match, MatchOf(import_set));
  return match != Match::kNone;
}

absl::StatusOr<bool> ImportSetFilter::Takes(const StoredRecord& stored) {
  if (takes_all()) return true;
  // What a shadowed name loaded was not the release's file.
  if (stored.record.kind == "shadowed" &&
      (wanted_.digest || wanted_.distribution)) {
    return false;
  }
  ASSIGN_OR_RETURN(const Match match,
                   MatchOf({stored.import_set, stored.record.release,
                            stored.record.modules}));
  return match == Match::kExact ||
         (match != Match::kNone && !IsToldByHosts(stored.record.kind));
}

absl::StatusOr<ImportSetFilter::Match> ImportSetFilter::MatchOf(
    const ImportSet& import_set) {
  const auto it = matches_.find(import_set.id);
  if (it != matches_.end()) return it->second;
  ASSIGN_OR_RETURN(const Match match, Examine(import_set));
  return matches_[import_set.id] = match;
}

absl::StatusOr<ReleasePtr> ImportSetFilter::FindRelease(const Digest& id) {
  if (!present_.contains(id)) {
    const absl::Status status =
        store_.releases().FindByPrefix(id.Hex()).status();
    if (absl::IsNotFound(status)) return nullptr;
    RETURN_IF_ERROR(status);
    // It may have been published since the search began.
    if (wanted_.digest && !holders_.contains(id)) {
      ASSIGN_OR_RETURN(holders_, store_.releases().HoldersOf(*wanted_.digest));
    }
    present_.insert(id);
  }
  return store_.releases().Get(id);
}

absl::StatusOr<ImportSetFilter::Match> ImportSetFilter::Examine(
    const ImportSet& import_set) {
  if (wanted_.release && import_set.release != wanted_.release)
    return Match::kNone;
  if (!wanted_.module.empty()) {
    if (!import_set.modules) return Match::kNone;
    const auto [has_module, is_new] =
        has_module_.try_emplace(*import_set.modules);
    if (is_new) {
      ASSIGN_OR_RETURN(const auto set,
                       store_.audit_log().Set(*import_set.modules));
      has_module->second = HasFitting(*set, wanted_.module);
    }
    if (!has_module->second) return Match::kNone;
  }
  if (!wanted_.distribution && !wanted_.digest) return Match::kExact;
  if (!import_set.release || !import_set.modules) return Match::kNone;
  ASSIGN_OR_RETURN(const ReleasePtr release, FindRelease(*import_set.release));
  if (!release || (wanted_.digest && !holders_.contains(release->id()))) {
    return Match::kNone;
  }
  if (wanted_.distribution) {
    bool touched = false;
    for (const Distribution& distribution : release->distributions()) {
      if (touched || !wanted_.distribution->Matches(distribution)) continue;
      ASSIGN_OR_RETURN(const auto set,
                       store_.audit_log().Set(*import_set.modules));
      ASSIGN_OR_RETURN(touched, Touches(distribution, *set));
    }
    if (!touched) return Match::kNone;
  }
  if (!wanted_.digest) return Match::kExact;
  ASSIGN_OR_RETURN(const auto set, store_.audit_log().Set(*import_set.modules));
  return MatchDigest(*release, *set);
}

absl::StatusOr<ImportSetFilter::Match> ImportSetFilter::MatchDigest(
    const Release& release, const ModuleSet& set) {
  Match best = Match::kNone;
  for (const Distribution& distribution : release.distributions()) {
    if (!holders_.contains(distribution.files.digest) &&
        !holders_.contains(distribution.metadata.digest)) {
      continue;
    }
    ASSIGN_OR_RETURN(const bool touched, Touches(distribution, set));
    if (!touched) continue;
    best = std::max(best, Match::kWholeDistribution);
    RETURN_IF_ERROR(WalkTrees(
        {distribution.files, distribution.metadata}, store_.releases(),
        [&](const std::string& path, absl::Span<const Occurrence> found) {
          bool enter = false;
          for (const auto& [tree, node] : found) {
            enter |= holders_.contains(node->digest);
            if (!node->is_file() || node->digest != wanted_.digest) continue;
            const std::optional<std::string> module = ModuleAtPath(path);
            if (!module || set.Contains(*module)) best = Match::kExact;
          }
          return enter;
        }));
  }
  return best;
}

absl::StatusOr<bool> ImportSetFilter::Touches(const Distribution& distribution,
                                              const ModuleSet& set) {
  ASSIGN_OR_RETURN(const auto files,
                   store_.releases().FindTree(distribution.files.digest));
  ASSIGN_OR_RETURN(const ReleasePtr alone, Release::Create({distribution}));
  const Selection selection(alone, std::nullopt);
  const std::vector<std::string>& names = set.names();
  for (const std::string& entry : distribution.entries) {
    const std::string top(TopLevelName(entry));
    const auto below =
        std::ranges::subrange(std::ranges::lower_bound(names, top + "."),
                              std::ranges::lower_bound(names, top + "/"));
    // Others may share a namespace, so what was imported in it decides.
    if (below.empty() && set.Contains(top)) return true;
    // Of a collected release only the top-level names are known.
    if (!files && (!below.empty() || set.Contains(top))) return true;
    if (!files) continue;
    std::vector<std::string> imported(below.begin(), below.end());
    if (set.Contains(top)) imported.insert(imported.begin(), top);
    for (const std::string& name : imported) {
      const auto found = FindModule(selection, store_.releases(), name);
      if (found.ok() && found->kind != FoundModule::Kind::kNamespace)
        return true;
      if (!absl::IsNotFound(found.status()) &&
          !absl::IsInvalidArgument(found.status())) {
        RETURN_IF_ERROR(found.status());
      }
    }
  }
  return false;
}

}  // namespace modcast
