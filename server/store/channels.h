#ifndef MODCAST_SERVER_STORE_CHANNELS_H_
#define MODCAST_SERVER_STORE_CHANNELS_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "release/move.h"
#include "server/sql/sql.h"
#include "server/store/audit_chain.h"
#include "server/store/releases.h"

namespace modcast {

// A move, with why, when and by whom it was made.
struct MoveRecord {
  // The release that the move brought in.
  const Digest& NewestRelease() const {
    return move.state.canary ? move.state.canary->release : move.state.release;
  }

  Move move;
  std::string action;  // "publish", "promote" or "rollback".
  std::string message;
  std::string signature;
  std::string identity;
  absl::Time time;
};

// Its release, and then its canary's if it has one.
std::vector<Digest> ReleasesOf(const ChannelState& state);

// Channels and their history. Nothing is cached. Thread-safe.
class Channels {
 public:
  Channels(sql::Database& database, Releases& releases)
      : database_(database), releases_(releases) {}

  // Makes the move, creates its releases and extends the audit log: all of that
  // or nothing. Aborted unless the move follows the channel's last, or was made
  // before by the same token. PermissionDenied for a yanked release. Otherwise
  // fails as Releases::Check does. `author` has the peer and host, for the log.
  absl::Status Commit(const MoveRecord& record, const Author& author);

  // The move with this number, or the last for 0. NotFound if there is none.
  absl::StatusOr<MoveRecord> Find(const ChannelName& channel,
                                  int64_t generation);

  // Up to `limit` moves, from number `newest` backwards.
  absl::StatusOr<std::vector<MoveRecord>> History(const ChannelName& channel,
                                                  int64_t newest,
                                                  int64_t limit);

  // The first `limit` moves that name `release`, are signed, and are `wanted`.
  absl::StatusOr<std::vector<MoveRecord>> SignedMovesTo(
      const Digest& release, size_t limit,
      absl::FunctionRef<bool(const MoveRecord&)> wanted);

  // The last move of each channel, by name.
  absl::StatusOr<std::vector<MoveRecord>> Heads();

 private:
  absl::StatusOr<NewRecord> Describe(const MoveRecord& record,
                                     const AuditRecord& caller);

  sql::Database& database_;
  Releases& releases_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_CHANNELS_H_
