#include "client/cli/changes.h"

#include "base/console.h"
#include "release/validation.h"

namespace modcast {
namespace {

const char* Verb(bool before, bool after) {
  if (before && after) return "changed";
  return after ? "added" : "removed";
}

}  // namespace

absl::StatusOr<std::vector<report::Change>> ListChanges(
    const Release* before, const Release& after, DirectorySource* trees) {
  std::vector<report::Change> rows;
  for (const auto& [then, now] : CompareReleases(before, after)) {
    report::Change row;
    row.set_change(Verb(then != nullptr, now != nullptr));
    row.set_distribution((now ? now : then)->name);
    if (then && !then->version.empty()) row.set_old_version(then->version);
    if (now && !now->version.empty()) row.set_new_version(now->version);
    rows.push_back(row);
    if (!then || !now || !trees) continue;
    ASSIGN_OR_RETURN(const auto files,
                     CompareTrees(then->files, now->files, *trees));
    for (const FileChange& file : files) {
      row.set_change(Verb(file.before.has_value(), file.after.has_value()));
      row.set_path(std::string(DisplayPath(file.path)));
      rows.push_back(row);
    }
  }
  return rows;
}

std::string FormatChange(const report::Change& change) {
  std::string sign = "~ ";
  if (change.change() == "added") sign = "+ ";
  if (change.change() == "removed") sign = "- ";
  if (change.has_path()) return absl::StrCat("    ", sign, change.path());
  std::string line = sign + change.distribution();
  if (change.has_old_version()) line += " " + change.old_version();
  if (change.has_new_version() &&
      change.new_version() != change.old_version()) {
    line += (change.has_old_version() ? " -> " : " ") + change.new_version();
  }
  return line;
}

void SayChanges(absl::Span<const report::Change> changes) {
  constexpr size_t kShown = 20;
  for (const report::Change& change : changes.subspan(0, kShown))
    Say(FormatChange(change));
  if (changes.size() > kShown)
    Say(absl::StrCat("... and ", changes.size() - kShown, " more"));
}

}  // namespace modcast
