#include "client/publish/compose.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "client/publish/draft.h"
#include "release/names.h"

namespace modcast {
namespace {

bool IsProject(const Distribution& distribution) {
  return distribution.kind == Distribution::Kind::kProject;
}

// The namespace packages that a part of a source tree lies in.
std::vector<std::string> NamespacesOf(const Distribution& distribution) {
  std::vector<std::string> names;
  const std::string& name = distribution.name;
  size_t dot = name.find('.');
  // A top-level file may have a dot in its name too.
  if (!HaveInCommon(distribution.entries, {name.substr(0, dot)})) return names;
  for (; dot != std::string::npos; dot = name.find('.', dot + 1)) {
    names.push_back(name.substr(0, dot));
  }
  return names;
}

// A namespace's name stands for all its children.
bool IsNamed(const Distribution& distribution, const std::string& name) {
  if (IsProject(distribution)) {
    return NormalizeProjectName(Trim(name)) == distribution.name;
  }
  return distribution.name == name ||
         HaveInCommon(NamespacesOf(distribution), {name});
}

bool IsAmong(const Distribution& distribution,
             const std::vector<std::string>& names) {
  return std::ranges::any_of(names,
                             std::bind_front(IsNamed, std::cref(distribution)));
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
           return next.version == old.version && !next.tags.empty() &&
                  !HaveInCommon(next.tags, old.tags);
         });
}

absl::Status NeedsRemoval(const std::string& name, const std::string& why) {
  return FailedPrecondition(why, "; add --remove ", name,
                            " to replace all that has that name");
}

// Refuses an update by something that only shares its name with `old`, such as
// config.py alone where the channel has config.py and config/.
absl::Status CheckReplacement(const Distribution& old,
                              const Distribution& next) {
  if (IsProject(old) && IsProject(next)) return absl::OkStatus();
  const auto is_provided = [&](const std::string& entry) {
    return std::ranges::any_of(next.entries, [&](const std::string& other) {
      return TopLevelName(other) == TopLevelName(entry);
    });
  };
  std::vector<std::string> lost;
  std::ranges::set_difference(old.entries, next.entries,
                              std::back_inserter(lost));
  // A module may become a package, or the reverse.
  if (!std::ranges::includes(old.entries, next.entries) &&
      (old.kind == Distribution::Kind::kData) ==
          (next.kind == Distribution::Kind::kData)) {
    std::erase_if(lost, is_provided);
  }
  if (lost.empty()) return absl::OkStatus();
  return NeedsRemoval(old.name,
                      absl::StrCat("this would drop ", Abridge(lost),
                                   " from the channel's ", old.Label()));
}

// Refuses a package on one side that is a namespace on the other: what was
// deleted from it would live on.
absl::Status CheckNamespaces(const Release& children, const Release& packages) {
  for (const Distribution& child : children.distributions()) {
    for (const std::string& name : NamespacesOf(child)) {
      for (const Distribution& package : packages.Named(name)) {
        if (package.kind == Distribution::Kind::kSource &&
            HaveInCommon(package.entries, child.entries)) {
          return NeedsRemoval(
              name, absl::StrCat(
                        name, " would be both a package and the namespace of ",
                        child.name));
        }
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRemovals(const Release& published, const Release* current,
                           const std::vector<std::string>& removed) {
  for (const std::string& name : removed) {
    const auto named = [&](const Distribution& d) { return IsNamed(d, name); };
    if (!current || std::ranges::none_of(current->distributions(), named)) {
      return NotFound("the channel has no distribution '", name,
                      "' to remove; ", "'modcast ls' lists those that it has");
    }
    // Removing makes sense for what is published only to clear the way for it.
    if (std::ranges::all_of(
            current->distributions(), [&](const Distribution& old) {
              const Distribution* next = published.Counterpart(old);
              return !named(old) ||
                     (next != nullptr && next->entries == old.entries);
            })) {
      return Invalid("'", name, "' is both published and removed");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Distribution>> Pick(
    std::vector<Distribution> all, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::none_of(
            all, [&](const Distribution& d) { return IsNamed(d, name); })) {
      return NotFound("there is no distribution '", name, "' to take");
    }
  }
  std::erase_if(all, [&](const Distribution& d) { return !IsAmong(d, names); });
  return all;
}

absl::StatusOr<ReleasePtr> Compose(std::vector<Distribution> published,
                                   const Release* current,
                                   const ComposeRules& rules) {
  ASSIGN_OR_RETURN(const ReleasePtr own, Release::Create(published));
  RETURN_IF_ERROR(CheckRemovals(*own, current, rules.removed));
  if (current == nullptr) return own;
  std::vector<Distribution> kept;
  std::vector<std::string> vanishing;
  for (const Distribution& old : current->distributions()) {
    if (IsAmong(old, rules.removed)) continue;
    const bool succeeded = IsSucceeded(old, *own);
    if (rules.update && (!succeeded || IsSiblingVariant(old, *own))) {
      kept.push_back(old);
    } else if (rules.update) {
      RETURN_IF_ERROR(CheckReplacement(old, own->Named(old.name).front()));
    } else if (!succeeded && !rules.prune) {
      const bool other_variant =
          !own->Named(old.name).empty() && !old.tags.empty();
      vanishing.push_back(other_variant ? old.name + " for " + old.tags[0]
                                        : old.name);
    }
  }
  if (!vanishing.empty()) {
    return FailedPrecondition(
        "this would drop ", Abridge(vanishing),
        " from the channel; pass --update to keep what is not "
        "named, or --prune",
        " to drop it");
  }
  if (kept.empty()) return own;
  published.insert(published.end(), kept.begin(), kept.end());
  ASSIGN_OR_RETURN(const ReleasePtr rest, Release::Create(std::move(kept)));
  RETURN_IF_ERROR(CheckNamespaces(*own, *rest));
  RETURN_IF_ERROR(CheckNamespaces(*rest, *own));
  return Release::Create(std::move(published));
}

absl::StatusOr<NextState> ComposeState(
    Server& server, const std::vector<Distribution>& published,
    const Resolved& head, const ComposeRules& rules) {
  ASSIGN_OR_RETURN(const ReleasePtr stable,
                   Compose(published, head.release.get(), rules));
  NextState next{{.release = stable->id()}, {stable}};
  if (!rules.update || !head.move || !head.move->state.canary) return next;

  const ChannelState::Canary& canary = *head.move->state.canary;
  const Ref ref(canary.release);
  ASSIGN_OR_RETURN(const Resolved old, Resolve(server, ref));
  ASSIGN_OR_RETURN(const ReleasePtr updated,
                   Annotate(Compose(published, old.release.get(), rules),
                            "the channel's canary"));
  if (updated->id() == stable->id()) return next;
  next.state.canary = {updated->id(), canary.percent};
  next.releases.push_back(updated);
  return next;
}

}  // namespace modcast
