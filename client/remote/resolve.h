#ifndef MODCAST_CLIENT_REMOTE_RESOLVE_H_
#define MODCAST_CLIENT_REMOTE_RESOLVE_H_

#include <optional>
#include <string>

#include "client/remote/server.h"
#include "client/remote/verifier.h"
#include "release/move.h"
#include "release/release.h"

namespace modcast {

struct Resolved {
  ReleasePtr release;
  std::optional<Move> move;         // Unset if the ref is an id.
  std::string signature;            // The move's, as the server gave it.
  std::optional<PublicKey> signer;  // Set if a verifier found it trusted.
  std::optional<Digest> store;      // A server of 0.1.0 does not say.
};

struct ResolveOptions {
  std::string host;  // Without one, the stable side of a canary is taken.
  ReleasePtr known;  // A likely answer, whose manifest then need not travel.
  absl::Duration timeout = Server::kLookupTimeout;

  Verifier* verifier = nullptr;  // Without one, the server is believed.
  // For an id: the channel that it must have been signed for, if any.
  std::optional<ChannelName> signed_for;
  // For a channel that is only to be replaced: its signature is not needed.
  bool signature_optional = false;
};

// Asks what `ref` names, and checks that the answer is about that ref.
// With a verifier, any answer that is not to be believed is PermissionDenied.
absl::StatusOr<Resolved> Resolve(Server& server, const Ref& ref,
                                 const ResolveOptions& options = {});

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_RESOLVE_H_
