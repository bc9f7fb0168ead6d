#ifndef MODCAST_SERVER_STORE_BLOBS_H_
#define MODCAST_SERVER_STORE_BLOBS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "release/digest.h"
#include "server/sql/sql.h"
#include "server/store/identity.h"

namespace modcast {

// A blob as it is uploaded: either `compressed` or `chunks` is set.
struct NewBlob {
  Digest digest;
  absl::string_view compressed;
  std::vector<Digest> chunks;
};

struct BlobRange {
  Digest digest;
  uint64_t offset = 0;
  size_t size = 0;
};

// Content by its digest. Thread-safe.
class Blobs {
 public:
  explicit Blobs(sql::Database& database) : database_(database) {}

  // Returns the digests that are absent, or that `identity` cannot claim, and
  // leases the others to it.
  absl::StatusOr<std::vector<Digest>> FindMissing(
      absl::Span<const Digest> digests, const Identity& identity);

  // Checks every blob against its digest, then stores and leases them all.
  // InvalidArgument for a mismatch; FailedPrecondition for an absent chunk.
  absl::Status Add(absl::Span<const NewBlob> blobs, const Identity& identity);

  // Appends `ranges` to `out`, in one round trip. FailedPrecondition if a blob
  // is absent.
  absl::Status Read(absl::Span<const BlobRange> ranges, std::string& out);
  absl::Status Read(const Digest& digest, uint64_t offset, size_t size,
                    std::string& out) {
    return Read({BlobRange{digest, offset, size}}, out);
  }
  // Whole blobs, such as manifests or directories. InvalidArgument if one is
  // larger than `max_size`.
  absl::StatusOr<std::vector<std::string>> ReadWhole(
      absl::Span<const Digest> digests, size_t max_size);

  // Nothing for those that are absent.
  static absl::StatusOr<std::vector<std::optional<uint64_t>>> SizesOf(
      sql::Transaction& txn, absl::Span<const Digest> digests);
  static absl::Status EndExpiredLeases(sql::Transaction& txn);

 private:
  // Returns the blob's size.
  absl::StatusOr<uint64_t> Verify(const NewBlob& blob);

  sql::Database& database_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_BLOBS_H_
