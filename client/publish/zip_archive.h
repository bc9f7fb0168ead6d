#ifndef MODCAST_CLIENT_PUBLISH_ZIP_ARCHIVE_H_
#define MODCAST_CLIENT_PUBLISH_ZIP_ARCHIVE_H_

// Reads zip files with zlib alone. Debian 12 has no static libzip, and its
// minizip misreads zip64 sizes, which every wheel of more than 2 GiB has.

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"

namespace modcast {

struct ZipMember {
  std::string name;
  mode_t mode = 0;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  uint64_t offset = 0;  // Of its own header.
  uint64_t end = 0;     // Where the next member, or the directory, starts.
  uint64_t method = 0;
  uint64_t checksum = 0;
};

// The members, as the central directory lists them. Refuses an archive that
// declares more than a release may hold, or whose members overlap.
absl::StatusOr<std::vector<ZipMember>> ListZip(const File& archive);

// Hands a member's bytes to `consume`, in pieces of bounded size, and never
// more than it declares. They are known to be right only once this has
// succeeded.
absl::Status ReadZipMember(
    const File& archive, const ZipMember& member,
    absl::FunctionRef<absl::Status(absl::string_view)> consume);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_ZIP_ARCHIVE_H_
