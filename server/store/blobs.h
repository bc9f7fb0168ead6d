#ifndef MODCAST_SERVER_STORE_BLOBS_H_
#define MODCAST_SERVER_STORE_BLOBS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "release/digest.h"
#include "server/store/identity.h"
#include "server/store/sql.h"

namespace modcast {

// A blob as it is uploaded: either `compressed` or `chunks` is set.
struct NewBlob {
  Digest digest;
  absl::string_view compressed;
  std::vector<Digest> chunks;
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

  // Appends `size` bytes from `offset` to `out`. FailedPrecondition if absent.
  absl::Status Read(const Digest& digest, uint64_t offset, size_t size,
                    std::string& out);
  // A whole manifest or directory. InvalidArgument if it is too large for one.
  absl::StatusOr<std::string> ReadEncoding(const Digest& digest);

  // FailedPrecondition if absent.
  static absl::StatusOr<uint64_t> SizeOf(sql::Transaction& txn,
                                         const Digest& digest);

 private:
  // Returns the blob's size.
  absl::StatusOr<uint64_t> Verify(const NewBlob& blob);
  absl::StatusOr<std::string> ReadWhole(const Digest& digest, size_t max_size);

  sql::Database& database_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_BLOBS_H_
