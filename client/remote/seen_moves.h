#ifndef MODCAST_CLIENT_REMOTE_SEEN_MOVES_H_
#define MODCAST_CLIENT_REMOTE_SEEN_MOVES_H_

#include <cstdint>
#include <string>
#include <utility>

#include "base/file.h"
#include "base/threads.h"
#include "release/signature.h"

namespace modcast {

// What is remembered of a signed move.
struct SeenMove {
  static SeenMove Of(const Move& move);

  // PermissionDenied if `move`, of the same channel, is older than this, or is
  // another with its number.
  absl::Status CheckNotAfter(const Move& move) const;

  int64_t generation = 0;  // 0 if none has been seen.
  std::string fingerprint;
};

// The newest move that each key is known to have signed, in each channel.
//
// Servers and tokens have no part in it, as they have none in a signature.
// Trusting one more key forgets nothing. Dropping a key forgets its moves, so a
// stolen key cannot stop a channel for good by signing a high number.
//
// Threads and processes may share a directory.
class SeenMoves {
 public:
  explicit SeenMoves(fs::path directory) : directory_(std::move(directory)) {}

  absl::StatusOr<SeenMove> Newest(const ChannelName& channel,
                                  const Trust& trust) const;

  // Remembers `move`, unless one as new by `signer` is known. It is synced in
  // the background, by the time that this object has gone.
  absl::Status Note(const Move& move, const PublicKey& signer);

 private:
  fs::path PathFor(const ChannelName& channel, const PublicKey& key) const;

  const fs::path directory_;
  ThreadGroup syncs_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_SEEN_MOVES_H_
