#include "client/remote/resolve.h"

#include <utility>

#include "proto/conversions.h"

namespace modcast {

absl::StatusOr<Resolved> Resolve(Server& server, const Ref& ref,
                                 const ResolveOptions& options) {
  v1::ResolveRequest request;
  request.set_ref(ref.str());
  request.set_host(options.host);
  if (options.known) request.set_known_release(options.known->id().Hex());
  ASSIGN_OR_RETURN(const v1::ResolveResponse response,
                   server.Resolve(request, options.timeout));
  ASSIGN_OR_RETURN(const Digest id, Digest::FromHex(response.release()));

  Resolved resolved{.release = options.known};
  bool consistent = id.Hex().starts_with(ref.str());
  if (ref.channel()) {
    ASSIGN_OR_RETURN(Move move, FromProto(response.move()));
    consistent =
        move.channel == ref.channel() &&
        (ref.follows_channel() || move.generation == ref.generation()) &&
        move.ReleaseFor(options.host) == id;
    resolved.move = std::move(move);
  }
  if (!consistent) {
    return absl::DataLossError(
        absl::StrCat("the server's answer is not about ", ref.str()));
  }
  if (!options.known || options.known->id() != id) {
    ASSIGN_OR_RETURN(resolved.release,
                     Release::Decode(id, response.manifest()));
  }
  return resolved;
}

}  // namespace modcast
