#ifndef MODCAST_BASE_COMPRESSION_H_
#define MODCAST_BASE_COMPRESSION_H_

#include <cstdint>
#include <string>

#include "base/status.h"

namespace modcast {

// One zstd frame that states its content's size and carries a checksum.
std::string Compress(absl::string_view bytes, int level);

// The size that `frame` states. DataLoss if it is no zstd frame.
absl::StatusOr<uint64_t> DecompressedSize(absl::string_view frame);

// DataLoss if `frame` is damaged or holds more than `max_size` bytes.
absl::StatusOr<std::string> Decompress(absl::string_view frame,
                                       size_t max_size);

}  // namespace modcast

#endif  // MODCAST_BASE_COMPRESSION_H_
