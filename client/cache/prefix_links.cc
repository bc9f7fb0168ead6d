#include "client/cache/prefix_links.h"

#include <unistd.h>

#include <cerrno>

namespace modcast {
namespace {

bool SkipNothing(const std::string& /*name*/) { return false; }

// Replaces a link to a directory with a directory of links to its entries.
absl::Status Unfold(const fs::path& link, const fs::path& target) {
  const fs::path unfolded = TemporarySibling(link);
  RETURN_IF_ERROR(LinkEntries(
      (link.parent_path() / target).lexically_normal(), unfolded,
      target.is_relative() ? Precedence::kInFront : Precedence::kBehind,
      SkipNothing));
  RETURN_IF_ERROR(RenameOver(unfolded, link));
  return RemoveFile(unfolded);
}

}  // namespace

absl::Status LinkEntries(const fs::path& from, const fs::path& to,
                         Precedence precedence,
                         absl::FunctionRef<bool(const std::string&)> skip) {
  if (std::error_code absent; fs::is_symlink(to, absent)) {
    RETURN_IF_ERROR(Unfold(to, fs::read_symlink(to, absent)));
  }
  RETURN_IF_ERROR(MakeDirectories(to));
  for (const fs::path& entry : EntriesOf(from)) {
    if (skip(entry.filename())) continue;
    const fs::path link = to / entry.filename();
    const fs::path target = precedence == Precedence::kInFront
                                ? entry.lexically_relative(to)
                                : entry;
    if (symlink(target.c_str(), link.c_str()) == 0) continue;
    if (errno != EEXIST) return FileError("create", link);
    std::error_code is_real;
    const fs::path existing = fs::read_symlink(link, is_real);
    if (existing == target) continue;
    if (IsDirectory(entry) && IsDirectory(link)) {
      RETURN_IF_ERROR(LinkEntries(entry, link, precedence, SkipNothing));
    } else if (!is_real && precedence == Precedence::kInFront) {
      RETURN_IF_ERROR(ReplaceSymlink(link, target));
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
