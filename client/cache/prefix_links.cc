#include "client/cache/prefix_links.h"

#include <unistd.h>

#include <cerrno>
#include <string>

#include "absl/strings/match.h"

namespace modcast {
namespace {

bool SkipNothing(absl::string_view /*name*/) { return false; }

// A link to a directory of the layer becomes a directory of links to its
// entries.
absl::Status MakeRealDirectory(const fs::path& path) {
  std::error_code no_link;
  const fs::path target = fs::read_symlink(path, no_link);
  if (no_link) return MakeDirectories(path);
  return LinkAsDirectory((path.parent_path() / target).lexically_normal(),
                         path);
}

}  // namespace

absl::Status LinkAsDirectory(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  if (IsRealDirectory(to)) return LinkEntries(from, to, SkipNothing);
  const fs::path made = TemporarySibling(to);
  absl::Status status = LinkEntries(from, made, SkipNothing);
  if (status.ok()) status = RenameOver(made, to);
  if (TimeOf(made) != absl::InfinitePast()) fs::remove_all(made, ignored);
  return status;
}

absl::Status LinkEntries(const fs::path& from, const fs::path& to,
                         absl::FunctionRef<bool(absl::string_view)> skip) {
  RETURN_IF_ERROR(MakeRealDirectory(to));
  for (const fs::path& entry : EntriesOf(from)) {
    if (skip(entry.filename().native())) continue;
    const fs::path link = to / entry.filename();
    const fs::path target = entry.lexically_relative(to);
    if (symlink(target.c_str(), link.c_str()) == 0) continue;
    if (errno != EEXIST) return FileError("create", link);
    std::error_code is_real;
    const fs::path existing = fs::read_symlink(link, is_real);
    if (existing == target) continue;
    if (IsDirectory(entry) && IsDirectory(link)) {
      RETURN_IF_ERROR(LinkEntries(entry, link, SkipNothing));
    } else if (existing.is_absolute() ||
               (to.filename() != "bin" && IsGenerated(link))) {
      RETURN_IF_ERROR(ReplaceSymlink(link, target));
    }
  }
  return absl::OkStatus();
}

absl::Status MirrorEntries(WrittenFiles& written, const fs::path& from,
                           const fs::path& to) {
  RETURN_IF_ERROR(MakeRealDirectory(to));
  const bool is_settings =
      *to.lexically_relative(written.prefix()).begin() == "etc";
  for (const fs::directory_entry& entry : EntriesOf(from)) {
    const std::string name = entry.path().filename();
    const fs::path copy = to / name;
    // The view has an interpreter and a site-packages of its own.
    if (to.parent_path() == written.prefix() &&
        (IsPythonName(name) ||
         absl::EqualsIgnoreCase(entry.path().stem().native(), "activate")))
      continue;
    const bool is_absent = TimeOf(copy) == absl::InfinitePast();
    std::error_code ignored;
    if (IsRealDirectory(entry)) {
      if (is_absent || IsDirectory(copy))
        RETURN_IF_ERROR(MirrorEntries(written, entry, copy));
    } else if (!is_absent) {
      continue;
    } else if (const auto text = is_settings && entry.is_regular_file(ignored)
                                     ? ReadFile(entry)
                                     : NotFound("");
               text.ok()) {
      RETURN_IF_ERROR(WriteGenerated(
          written, copy, *text,
          static_cast<mode_t>(entry.status(ignored).permissions())));
    } else {
      RETURN_IF_ERROR(ReplaceSymlinkIfDifferent(copy, entry));
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
