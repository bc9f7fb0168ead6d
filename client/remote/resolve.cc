#include "client/remote/resolve.h"

#include <utility>
#include <vector>

#include "proto/conversions.h"

namespace modcast {
namespace {

v1::ResolveRequest RequestFor(const Ref& ref, const ResolveOptions& options) {
  v1::ResolveRequest request;
  request.set_ref(ref.str());
  request.set_host(options.host);
  if (options.known) request.set_known_release(options.known->id().Hex());
  if (options.verifier == nullptr || ref.channel()) return request;
  for (const auto& [key, name] : options.verifier->trust()) {
    request.add_trusted_keys(key.bytes());
  }
  if (options.signed_for) request.set_signed_for(options.signed_for->str());
  return request;
}

absl::StatusOr<Resolved> ReadAnswer(const Ref& ref,
                                    const ResolveOptions& options,
                                    const v1::ResolveResponse& response) {
  ASSIGN_OR_RETURN(const Digest id, Digest::FromHex(response.release()));
  Resolved resolved{.release = options.known};
  if (const auto store = Digest::FromHex(response.store()); store.ok())
    resolved.store = *store;
  bool consistent = id.Hex().starts_with(ref.str());
  if (ref.channel()) {
    ASSIGN_OR_RETURN(Move move, FromProto(response.move()));
    consistent =
        move.channel == ref.channel() &&
        (ref.follows_channel() || move.generation == ref.generation()) &&
        move.ReleaseFor(options.host) == id;
    resolved.move = std::move(move);
    resolved.signature = response.move().signature();
  }
  if (!consistent) {
    return DataLoss("the server's answer is not about ", ref.str());
  }
  if (!options.known || options.known->id() != id) {
    ASSIGN_OR_RETURN(resolved.release,
                     Release::Decode(id, response.manifest()));
  }
  return resolved;
}

absl::StatusOr<std::optional<PublicKey>> FindSigner(
    const Resolved& resolved, const ResolveOptions& options,
    const v1::ResolveResponse& response) {
  if (resolved.move) {
    auto signer =
        options.verifier->CheckMove({*resolved.move, resolved.signature});
    if (signer.ok() || !options.signature_optional) return signer;
    return std::optional<PublicKey>();
  }
  // More than a server gives, and few enough to check in no time.
  constexpr size_t kMaxClaims = 64;
  std::vector<SignedMove> claims;
  for (const v1::Move& message : response.signed_moves()) {
    absl::StatusOr<Move> move = FromProto(message);
    if (move.ok()) claims.push_back({*std::move(move), message.signature()});
    if (claims.size() == kMaxClaims) break;
  }
  return options.verifier->CheckRelease(resolved.release->id(),
                                        options.signed_for, claims);
}

}  // namespace

absl::StatusOr<Resolved> Resolve(Server& server, const Ref& ref,
                                 const ResolveOptions& options) {
  Verifier* const verifier = options.verifier;
  SeenMove floor;
  if (verifier != nullptr && ref.follows_channel()) {
    ASSIGN_OR_RETURN(floor, verifier->Floor(*ref.channel()));
  }
  ASSIGN_OR_RETURN(const v1::ResolveResponse response,
                   server.Resolve(RequestFor(ref, options), options.timeout));
  absl::StatusOr<Resolved> resolved = ReadAnswer(ref, options, response);
  if (verifier == nullptr) return resolved;
  if (!resolved.ok()) {
    return PermissionDenied("cannot verify ", ref.str(), ": ",
                            resolved.status().message(),
                            "; tell the server's operator");
  }
  ASSIGN_OR_RETURN(resolved->signer, FindSigner(*resolved, options, response));
  if (ref.follows_channel()) {
    RETURN_IF_ERROR(floor.CheckNotAfter(*resolved->move));
    if (resolved->signer) {
      RETURN_IF_ERROR(verifier->NoteHead(*resolved->move, *resolved->signer));
    }
  }
  return resolved;
}

}  // namespace modcast
