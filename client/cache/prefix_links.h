#ifndef MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_
#define MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_

#include "absl/functional/function_ref.h"
#include "client/cache/written_files.h"

namespace modcast {

// These put the files of a layer, and of the interpreter's own prefix, in one
// view. The layer's win, whichever comes first, and what a program has written
// there stays. They are harmless to repeat.

// Has the entries of a layer's `from` show in `to`, but for those that it is to
// `skip`, with as few symlinks as it takes. It is OK if `from` does not exist.
absl::Status LinkEntries(const fs::path& from, const fs::path& to,
                         absl::FunctionRef<bool(absl::string_view)> skip);

// Makes `to` a real directory of links to the entries of `from`, in one step.
// Some installers pass over a project whose metadata directory is itself a
// link.
absl::Status LinkAsDirectory(const fs::path& from, const fs::path& to);

// Has the files below `from` show in `to`, where that has none of their names.
// The directories are the view's own, and settings are copied, so that what a
// program writes there does not reach the interpreter's environment.
absl::Status MirrorEntries(WrittenFiles& written, const fs::path& from,
                           const fs::path& to);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_
