#ifndef MODCAST_SERVER_STORE_YANKS_H_
#define MODCAST_SERVER_STORE_YANKS_H_

#include <optional>
#include <string>
#include <vector>

#include "server/sql/sql.h"
#include "server/store/audit_chain.h"
#include "server/store/releases.h"
#include "server/store/shared_reads.h"

namespace modcast {

struct Yank {
  // "release", with an id; "distribution", with "name==version"; or "digest",
  // with a file's.
  std::string kind;
  std::string target;
  std::string message;
};

// What may not run. Thread-safe.
class Yanks {
 public:
  Yanks(sql::Database& database, Releases& releases)
      : database_(database), releases_(releases) {}

  // Returns the releases that it forbids. NotFound if
  // there are none; without `force`, FailedPrecondition if a channel is at one.
  absl::StatusOr<std::vector<Digest>> Add(const Yank& yank, bool force,
                                          const Author& author);
  // Returns the releases that may now run. NotFound if there is no such yank.
  absl::StatusOr<std::vector<Digest>> Lift(const Yank& yank,
                                           const Author& author);

  // PermissionDenied if the release has been yanked.
  absl::Status Check(const Digest& release, AskedAt asked = {});
  // The same for a release that `txn` is about to move a channel to, and may
  // have just created. The audit chain must be open, so that no yank comes
  // between.
  static absl::Status CheckNew(sql::Transaction& txn, const Release& release);

 private:
  // `judged` remembers which manifests have the distribution of `yank`.
  absl::StatusOr<std::vector<Digest>> Matching(
      sql::Transaction& txn, const Yank& yank,
      absl::flat_hash_map<Digest, bool>& judged);

  sql::Database& database_;
  Releases& releases_;
  SharedReads<std::optional<Yank>> by_release_{database_};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_YANKS_H_
