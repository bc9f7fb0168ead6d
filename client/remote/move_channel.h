#ifndef MODCAST_CLIENT_REMOTE_MOVE_CHANNEL_H_
#define MODCAST_CLIENT_REMOTE_MOVE_CHANNEL_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/remote/resolve.h"

namespace modcast {

struct MoveOptions {
  ChannelName channel;
  v1::Move::Action action = v1::Move::ACTION_UNSPECIFIED;
  std::string message;
  std::optional<Ref> if_at;  // Move only if the channel is there.
  int64_t after = 0;         // The channel is to end up past this number.

  // Both or neither. The verifier checks all that the move is built on.
  std::optional<SecretKey> key;
  std::shared_ptr<Verifier> verifier;
  // The head need not be trusted. The caller must then take nothing from it.
  bool take_over = false;
  // Without a key: whether to follow a signed move, which stops trusting hosts.
  bool allow_unsigned = false;
};

// The channel's last move and stable release. Both are empty for a new channel.
// FailedPrecondition if the channel is not at `options.if_at`, or is signed
// and the move would not be. PermissionDenied if a signer cannot trust it.
absl::StatusOr<Resolved> ReadHead(Server& server, const MoveOptions& options,
                                  ReleasePtr known = nullptr);

struct MoveOutcome {
  Move move;           // Where the channel is now.
  bool moved = false;  // False if it was there already.
  std::string signature;
};

// Moves the channel to the state that `decide` derives from its head. `head` is
// what ReadHead gave. If others move the channel first, `decide` is asked
// again. Nothing moves if the head has that state and signer already.
absl::StatusOr<MoveOutcome> MoveChannel(
    Server& server, const MoveOptions& options, Resolved head,
    absl::FunctionRef<absl::StatusOr<ChannelState>(const Resolved& head)>
        decide);

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_MOVE_CHANNEL_H_
