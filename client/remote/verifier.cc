#include "client/remote/verifier.h"

#include <algorithm>
#include <memory>

namespace modcast {

absl::Status Verifier::Refusal(absl::string_view reason) const {
  return PermissionDenied(reason, "; ", options_.advice);
}

bool Verifier::IsVouched(const Digest& release) const {
  return std::ranges::count(options_.vouched, release) > 0;
}

absl::StatusOr<PublicKey> Verifier::FindSigner(const SignedMove& claim) {
  const auto& [move, signature] = claim;
  const std::pair subject(signature, move.Encode());
  if (const auto signer = verified_.Find(subject)) return *signer;
  if (signature.empty()) return Refusal(move.Ref() + " is not signed");
  const std::optional<PublicKey> key = PublicKey::ClaimedBy(signature);
  if (!key || !key->Signed(move, signature)) {
    return PermissionDenied(
        move.Ref() +
        " does not match its signature, so it was altered or copied from "
        "another move; tell the server's operator");
  }
  if (!trust().contains(*key)) {
    return Refusal(absl::StrCat(move.Ref(), " is signed by key ",
                                key->ShortHex(), ", which is not trusted"));
  }
  return *verified_.Insert(subject, std::make_shared<const PublicKey>(*key));
}

absl::StatusOr<std::optional<PublicKey>> Verifier::CheckMove(
    const SignedMove& claim) {
  const absl::StatusOr<PublicKey> signer = FindSigner(claim);
  if (signer.ok()) return std::optional(*signer);
  // An id says nothing of which hosts are to run it.
  const ChannelState& state = claim.move.state;
  if (IsVouched(state.release) && !state.canary) {
    return std::optional<PublicKey>();
  }
  return signer.status();
}

absl::StatusOr<std::optional<PublicKey>> Verifier::CheckRelease(
    const Digest& release, const std::optional<ChannelName>& channel,
    const std::vector<SignedMove>& claims) {
  for (const SignedMove& claim : claims) {
    if (!claim.move.Names(release)) continue;
    if (channel && claim.move.channel != *channel) continue;
    const absl::StatusOr<PublicKey> signer = FindSigner(claim);
    if (signer.ok()) return std::optional(*signer);
  }
  if (IsVouched(release)) return std::optional<PublicKey>();
  return Refusal(absl::StrCat("release ", release.ShortHex(),
                              " is not signed by a trusted key",
                              channel ? " for " + channel->str() : ""));
}

absl::StatusOr<SeenMove> Verifier::Floor(const ChannelName& channel) const {
  ASSIGN_OR_RETURN(SeenMove newest, seen_.Newest(channel, trust()));
  if (newest.generation <= options_.lost_up_to) return SeenMove();
  return newest;
}

absl::Status Verifier::NoteHead(const Move& move, const PublicKey& signer) {
  const absl::Status status = seen_.Note(move, signer);
  return status.ok() ? status : FailedPrecondition(status.message());
}

}  // namespace modcast
