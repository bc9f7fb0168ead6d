#ifndef MODCAST_CLIENT_REMOTE_VERIFIER_H_
#define MODCAST_CLIENT_REMOTE_VERIFIER_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/lru_cache.h"
#include "client/remote/seen_moves.h"
#include "release/signature.h"

namespace modcast {

struct SignedMove {
  Move move;
  std::string signature;  // Unchecked. Empty if it has none.
};

struct VerifierOptions {
  Trust trust;
  fs::path seen_directory;
  // What to do about a signature that is refused.
  std::string advice = "move it with --sign, or check MODCAST_TRUST";

  // A signer's exceptions: releases that need no signature, and the number up
  // to which moves are known to have been lost in a restore.
  std::vector<Digest> vouched;
  int64_t lost_up_to = 0;
};

// Decides which of a server's answers to believe. Refusals are
// PermissionDenied. Thread-safe.
class Verifier {
 public:
  explicit Verifier(VerifierOptions options)
      : options_(std::move(options)), seen_(options_.seen_directory) {}

  const Trust& trust() const { return options_.trust; }

  // The trusted key that signed the move; nothing if it is only vouched for.
  absl::StatusOr<std::optional<PublicKey>> CheckMove(const SignedMove& claim);

  // The same for a release, which one of `claims` must name. With `channel`,
  // that must be a move of this channel.
  absl::StatusOr<std::optional<PublicKey>> CheckRelease(
      const Digest& release, const std::optional<ChannelName>& channel,
      const std::vector<SignedMove>& claims);

  // What a channel's head must not be older than. Read it before the server is
  // asked: an answer that another has overtaken on its way is no attack.
  absl::StatusOr<SeenMove> Floor(const ChannelName& channel) const;
  // Raises the floor. FailedPrecondition if that cannot be stored.
  absl::Status NoteHead(const Move& move, const PublicKey& signer);

 private:
  static constexpr size_t kRememberedSignatures = 256;

  absl::StatusOr<PublicKey> FindSigner(const SignedMove& claim);
  bool IsVouched(const Digest& release) const;
  absl::Status Refusal(absl::string_view reason) const;

  const VerifierOptions options_;
  SeenMoves seen_;
  // By signature and move, so that a warm start does no arithmetic.
  LruCache<std::pair<std::string, std::string>, const PublicKey> verified_{
      kRememberedSignatures};
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_VERIFIER_H_
