#ifndef MODCAST_RELEASE_LIMITS_H_
#define MODCAST_RELEASE_LIMITS_H_

#include <cstddef>
#include <cstdint>

#include "base/status.h"

namespace modcast {

// What a release may hold. Publisher, server and host all enforce these.
inline constexpr uint64_t kMaxFileSize = uint64_t{8} << 30;
inline constexpr uint64_t kMaxTreeEntries = 2'000'000;
inline constexpr size_t kMaxNameSize = 255;
inline constexpr size_t kMaxPathSize = 2048;
// All the paths and symlink targets of one tree.
inline constexpr size_t kMaxListingSize = size_t{256} << 20;
inline constexpr size_t kMaxDistributions = 200'000;
// The encoding of a release, or of one directory.
inline constexpr size_t kMaxEncodingSize = size_t{64} << 20;

// A larger blob is uploaded and stored in chunks of this size.
inline constexpr size_t kChunkSize = size_t{1} << 20;

inline constexpr size_t kMaxHostNameSize = 255;
// The most bytes in one text field of an audit record.
inline constexpr size_t kMaxRecordTextSize = 2048;

inline absl::Status CheckFileSize(uint64_t size) {
  if (size <= kMaxFileSize) return absl::OkStatus();
  return Invalid("it is larger than the limit of ", kMaxFileSize >> 30,
                 " GiB for a file");
}

}  // namespace modcast

#endif  // MODCAST_RELEASE_LIMITS_H_
