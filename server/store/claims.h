#ifndef MODCAST_SERVER_STORE_CLAIMS_H_
#define MODCAST_SERVER_STORE_CLAIMS_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "release/release.h"
#include "server/sql/sql.h"
#include "server/store/identity.h"

namespace modcast {

// Which blobs a token may be told of, or build on. Knowing a digest gives no
// right to its content: the token must have uploaded it, or be able to read a
// release that holds it. An admin may use any. For one transaction.
class Claims {
 public:
  Claims(sql::Transaction& txn, const Identity& identity)
      : txn_(txn), identity_(identity) {}

  // Whether one of the token's channels has pointed at a release that is, or
  // holds, `blob`.
  absl::StatusOr<bool> CanRead(const Digest& blob, bool as_directory = false);
  absl::StatusOr<std::vector<Digest>> Unusable(absl::Span<const Digest> blobs);

  // FailedPrecondition, as for an absent blob, unless the token can use
  // `blobs`.
  absl::Status Check(absl::Span<const Digest> blobs);
  // The same for all that is in a release.
  absl::Status CheckAll(const Release& release, DirectorySource& trees);

 private:
  // A directory or manifest that names a blob, or a large blob that has it as a
  // chunk.
  struct Holder {
    Digest digest;
    bool is_directory;
    bool has_it_as_directory;
  };
  struct Facts {
    bool leased = false;
    bool in_channel = false;  // It is a release of one of the token's channels.
    std::vector<Holder> holders;
  };

  // Adds them to `facts_`, in one round trip.
  absl::Status Load(absl::Span<const Digest> blobs);

  sql::Transaction& txn_;
  const Identity& identity_;
  absl::node_hash_map<Digest, Facts> facts_;
  absl::flat_hash_map<std::pair<Digest, bool>, bool> readable_;
};

absl::Status BlobAbsent(const Digest& blob);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_CLAIMS_H_
