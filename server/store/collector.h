#ifndef MODCAST_SERVER_STORE_COLLECTOR_H_
#define MODCAST_SERVER_STORE_COLLECTOR_H_

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "server/sql/sql.h"
#include "server/store/audit_chain.h"

namespace modcast {

// As admin.proto's CollectRequest describes.
struct CollectOptions {
  int64_t keep_moves = 0;
  absl::Time keep_since = absl::InfiniteFuture();
  bool dry_run = false;
};

struct Collected {
  std::vector<Digest> releases;
  uint64_t freed_bytes = 0;
};

// Drops what need not be kept, in short transactions. A release keeps its
// manifest, so that history and the audit log can still name what it held.
absl::StatusOr<Collected> Collect(sql::Database& database,
                                  const CollectOptions& options,
                                  const Author& author);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_COLLECTOR_H_
