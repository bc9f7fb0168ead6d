#ifndef MODCAST_SERVER_STORE_STORE_H_
#define MODCAST_SERVER_STORE_STORE_H_

#include <memory>
#include <optional>
#include <string>

#include "release/names.h"
#include "server/sql/sql.h"
#include "server/store/audit_log.h"
#include "server/store/blobs.h"
#include "server/store/channels.h"
#include "server/store/fleet.h"
#include "server/store/releases.h"
#include "server/store/shared_reads.h"
#include "server/store/tokens.h"
#include "server/store/yanks.h"

namespace modcast {

struct Resolution {
  ReleasePtr release;
  std::optional<MoveRecord> move;  // Unset if the ref is an id.
};

// All that the server keeps. No SQL exists outside this directory. Thread-safe.
class Store {
 public:
  // Brings the database's schema up to date.
  static absl::StatusOr<std::unique_ptr<Store>> Open(
      std::unique_ptr<sql::Database> database);

  // In hex. Backups and copies have the same.
  const std::string& id() const { return id_; }

  // What `ref` names now for `host`. NotFound if nothing. It may be yanked
  // or collected.
  absl::StatusOr<Resolution> Resolve(const Ref& ref, absl::string_view host,
                                     AskedAt asked = {});

  // The same, for all hosts. InvalidArgument for a canary, which has two.
  absl::StatusOr<Digest> ResolveOne(absl::string_view ref);

  // The release that `ref` names for a host with no name. NotFound if it has
  // been collected.
  absl::StatusOr<ReleasePtr> ResolveWithFiles(absl::string_view ref);

  // Whether tokens, channels and yanks that were looked up before are now
  // answered from memory.
  bool IsQuiet() const { return database_->QuietSince().has_value(); }

  // Only for the functions of this directory.
  sql::Database& database() { return *database_; }

  Tokens& tokens() { return tokens_; }
  Blobs& blobs() { return blobs_; }
  Releases& releases() { return releases_; }
  Channels& channels() { return channels_; }
  Yanks& yanks() { return yanks_; }
  AuditLog& audit_log() { return audit_log_; }
  Fleet& fleet() { return fleet_; }

 private:
  Store(std::unique_ptr<sql::Database> database, std::string id)
      : id_(std::move(id)), database_(std::move(database)) {}

  const std::string id_;
  std::unique_ptr<sql::Database> database_;
  Tokens tokens_{*database_};
  Blobs blobs_{*database_};
  Releases releases_{*database_, blobs_};
  Channels channels_{*database_, releases_};
  Yanks yanks_{*database_, releases_};
  AuditLog audit_log_{*database_};
  Fleet fleet_{*database_};
  SharedReads<MoveRecord> moves_by_ref_{*database_};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_STORE_H_
