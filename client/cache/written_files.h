#ifndef MODCAST_CLIENT_CACHE_WRITTEN_FILES_H_
#define MODCAST_CLIENT_CACHE_WRITTEN_FILES_H_

#include <cstddef>
#include <optional>

#include "client/cache/served_files.h"

namespace modcast {

// Saves what programs have written in a view or a layer, before that is
// replaced or removed. It goes to `written/` in the owner's state directory,
// and the agent's log says so. Bytecode that Python has cached is not saved.
class WrittenFiles {
 public:
  // Records where the files of `prefix` are to go.
  static absl::Status SetStateDirectory(const fs::path& prefix,
                                        const fs::path& state);

  WrittenFiles(const CacheLayout& layout, fs::path prefix);

  // Before `staged` replaces `path`: the files that programs have added below
  // `path` are linked into `staged`, and those that they have altered are
  // saved.
  absl::Status CarryOver(const fs::path& path, const fs::path& staged);
  // Saves `path` and all below it, but for what modcast put there.
  absl::Status Save(const fs::path& path);

  const fs::path& prefix() const { return prefix_; }
  size_t count() const { return count_; }
  const fs::path& destination() const { return destination_; }

 private:
  bool IsWritten(const fs::path& path);
  absl::Status SaveFile(const fs::path& path);

  const fs::path prefix_;
  fs::path destination_;
  bool is_read_only_ = false;  // As 0.1.0 laid files out, with no records.
  std::optional<ServedFiles> served_;
  size_t count_ = 0;
};

// Writes a file of modcast's own in a view, and stamps it so that WrittenFiles
// can tell whether a program has written to it since.
absl::Status WriteGenerated(WrittenFiles& written, const fs::path& path,
                            absl::string_view content, mode_t mode = 0644);
bool IsGenerated(const fs::path& path);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_WRITTEN_FILES_H_
