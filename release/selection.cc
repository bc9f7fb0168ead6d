#include "release/selection.h"

#include <utility>

#include "base/text.h"
#include "release/names.h"

namespace modcast {
namespace {

const Distribution* BestVariant(absl::Span<const Distribution> variants,
                                const std::optional<TagRanking>& ranking) {
  if (!ranking) return &variants.front();
  const auto rank = [&](const Distribution& variant) {
    return ranking->Rank(variant.tags).value_or(SIZE_MAX);
  };
  const Distribution* best = std::ranges::min_element(variants, {}, rank);
  return rank(*best) == SIZE_MAX ? nullptr : best;
}

}  // namespace

Selection::Selection(ReleasePtr release, std::optional<Interpreter> interpreter)
    : release_(std::move(release)), interpreter_(std::move(interpreter)) {
  std::optional<TagRanking> ranking;
  if (interpreter_) ranking.emplace(*interpreter_);
  const std::vector<Distribution>& all = release_->distributions();
  for (size_t i = 0; i < all.size();) {
    const absl::Span<const Distribution> variants =
        release_->Named(all[i].name);
    i += variants.size();
    if (const Distribution* best = BestVariant(variants, ranking)) {
      Choose(*best);
      continue;
    }
    for (const Distribution& variant : variants) {
      for (const std::string& entry : variant.entries) {
        unfit_.try_emplace(TopLevelName(entry), &variant);
      }
    }
  }
  absl::erase_if(unfit_, [&](const auto& item) {
    return by_top_level_name_.contains(item.first);
  });
}

void Selection::Choose(const Distribution& distribution) {
  distributions_.push_back(&distribution);
  by_normalized_name_[NormalizeProjectName(distribution.name)].push_back(
      &distribution);
  const auto provide = [&](const std::string& entry) {
    auto& providers = by_top_level_name_[TopLevelName(entry)];
    if (providers.empty() || providers.back() != &distribution) {
      providers.push_back(&distribution);
    }
  };
  for (const std::string& entry : distribution.entries) provide(entry);
  if (!distribution.metadata_entry.empty()) {
    provide(distribution.metadata_entry);
  }
}

absl::Span<const Distribution* const> Selection::Providers(
    absl::string_view name) const {
  const auto it = by_top_level_name_.find(name);
  if (it == by_top_level_name_.end()) return {};
  return it->second;
}

std::vector<const Distribution*> Selection::Requirements(
    const Distribution& distribution) const {
  std::vector<const Distribution*> required;
  for (const std::string& name : distribution.requirements) {
    const auto it = by_normalized_name_.find(NormalizeProjectName(name));
    if (it != by_normalized_name_.end()) {
      required.insert(required.end(), it->second.begin(), it->second.end());
    }
    // Those that share a top-level name come together, so one of them will do.
    if (const auto providers = Providers(name); !providers.empty()) {
      required.push_back(providers.front());
    }
  }
  return required;
}

absl::Status Selection::CheckFits(absl::string_view name) const {
  const auto it = unfit_.find(name);
  if (it == unfit_.end() || !interpreter_) return absl::OkStatus();
  std::vector<std::string> tags;
  for (const Distribution& variant : release_->Named(it->second->name)) {
    tags.insert(tags.end(), variant.tags.begin(), variant.tags.end());
  }
  return FailedPrecondition("release ", release_->id().ShortHex(), " has ",
                            it->second->Label(), " only for ", Abridge(tags),
                            ", but this ", interpreter_->Name(), " wants ",
                            interpreter_->Tags().front(),
                            " or a compatible tag; publish a wheel for it too");
}

}  // namespace modcast
