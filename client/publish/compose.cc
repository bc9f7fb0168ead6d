#include "client/publish/compose.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "release/names.h"

namespace modcast {
namespace {

// A namespace's name stands for all its children.
bool IsNamed(const Distribution& distribution, const std::string& name) {
  if (distribution.kind == Distribution::Kind::kProject) {
    return NormalizeProjectName(Trim(name)) == distribution.name;
  }
  return distribution.name == name ||
         (distribution.kind == Distribution::Kind::kSource &&
          distribution.name.starts_with(name + "."));
}

// Whether hosts that took `old` have something in its place.
bool IsSucceeded(const Distribution& old, const Release& published) {
  return std::ranges::any_of(published.Named(old.name), [&](const auto& next) {
    return next.tags == old.tags || TagsOverlap(next.tags, old.tags);
  });
}

// A version may have both a pure wheel and compiled ones.
bool IsSiblingVariant(const Distribution& old, const Release& published) {
  return !old.tags.empty() &&
         std::ranges::all_of(published.Named(old.name), [&](const auto& next) {
           return next.version == old.version && next.tags != old.tags &&
                  !next.tags.empty();
         });
}

absl::Status CheckRemovals(const Release& published, const Release* current,
                           const std::vector<std::string>& removed) {
  for (const std::string& name : removed) {
    const auto named = [&](const Distribution& d) { return IsNamed(d, name); };
    if (std::ranges::any_of(published.distributions(), named)) {
      return Invalid("'", name, "' is both published and removed");
    }
    if (!current || std::ranges::none_of(current->distributions(), named)) {
      return absl::NotFoundError(absl::StrCat(
          "the channel has no distribution '", name, "' to remove; ",
          "'modcast ls' lists those that it has"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ReleasePtr> Compose(std::vector<Distribution> published,
                                   const Release* current,
                                   const ComposeRules& rules) {
  ASSIGN_OR_RETURN(const ReleasePtr own, Release::Create(published));
  RETURN_IF_ERROR(CheckRemovals(*own, current, rules.removed));
  if (current == nullptr) return own;
  std::vector<std::string> vanishing;
  for (const Distribution& old : current->distributions()) {
    if (std::ranges::any_of(rules.removed, [&](const std::string& name) {
          return IsNamed(old, name);
        })) {
      continue;
    }
    const bool succeeded = IsSucceeded(old, *own);
    if (rules.update && (!succeeded || IsSiblingVariant(old, *own))) {
      published.push_back(old);
    } else if (!succeeded && !rules.prune) {
      const bool other_variant =
          !own->Named(old.name).empty() && !old.tags.empty();
      vanishing.push_back(other_variant ? old.name + " for " + old.tags[0]
                                        : old.name);
    }
  }
  if (!vanishing.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("this would drop ", Abridge(vanishing),
                     " from the channel; pass --update to keep what is not "
                     "named, or --prune",
                     " to drop it"));
  }
  return Release::Create(std::move(published));
}

}  // namespace modcast
