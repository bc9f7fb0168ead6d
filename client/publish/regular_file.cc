#include "client/publish/regular_file.h"

#include "base/text.h"
#include "release/limits.h"

namespace modcast {

absl::StatusOr<File> OpenRegularFile(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) && !error) {
    return Invalid(Printable(path.native()), " is not a regular file");
  }
  return File::Open(path, O_RDONLY);
}

absl::StatusOr<std::string> ReadProjectFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const File file, OpenRegularFile(path));
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size > kMaxEncodingSize) {
    return Invalid(Printable(path.native()), " is larger than the limit of ",
                   kMaxEncodingSize >> 20, " MiB for metadata");
  }
  return file.Read(size);
}

}  // namespace modcast
