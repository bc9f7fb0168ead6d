#include "base/compression.h"

#include <zstd.h>

#include <cstdlib>
#include <memory>

namespace modcast {

std::string Compress(absl::string_view bytes, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>
      context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(),
                                     bytes.data(), bytes.size());
  // With room for the bound, only a lack of memory can fail it.
  if (ZSTD_isError(size)) std::abort();
  frame.resize(size);
  return frame;
}

absl::StatusOr<uint64_t> DecompressedSize(absl::string_view frame) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN) {
    return DataLoss("not a zstd frame that states its size");
  }
  return size;
}

absl::StatusOr<std::string> Decompress(absl::string_view frame,
                                       size_t max_size) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>
      context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ASSIGN_OR_RETURN(const uint64_t size, DecompressedSize(frame));
  if (size > max_size) {
    return DataLoss("a zstd frame holds ", size, " bytes; the limit is ",
                    max_size);
  }
  std::string bytes(size, '\0');
  const size_t result = ZSTD_decompressDCtx(context.get(), bytes.data(), size,
                                            frame.data(), frame.size());
  if (ZSTD_isError(result)) {
    return DataLoss("damaged zstd frame: ", ZSTD_getErrorName(result));
  }
  return bytes;
}

}  // namespace modcast
