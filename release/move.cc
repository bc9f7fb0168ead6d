#include "release/move.h"

#include <utility>

#include "absl/strings/strip.h"
#include "release/encoding.h"

namespace modcast {

absl::Status YankRefusal(const Digest& release, absl::string_view reason) {
  return absl::PermissionDeniedError(
      absl::StrCat("release ", release.Hex(), " is yanked", reason));
}

std::optional<Digest> RefusedRelease(const absl::Status& refusal) {
  const absl::StatusOr<Digest> id =
      Digest::FromHex(absl::StripPrefix(refusal.message(), "release ")
                          .substr(0, 2 * Digest::kSize));
  return id.ok() ? std::optional(*id) : std::nullopt;
}

std::string Move::Encode() const {
  Encoder out("modcast move 1");
  out.String(channel.str());
  out.Number(generation);
  out.Hash(state.release);
  out.Number(state.canary ? state.canary->percent : 0);
  if (state.canary) out.Hash(state.canary->release);
  if (skipped > 0) out.Number(skipped);
  return std::move(out).Finish();
}

const Digest& Move::ReleaseFor(absl::string_view host) const {
  if (!state.canary || host.empty()) return state.release;
  Encoder out("modcast canary 1");
  out.String(channel.str());
  out.String(host);
  const Digest digest = Digest::Of(std::move(out).Finish());
  uint32_t place = 0;
  for (const char byte : digest.bytes().substr(0, sizeof place)) {
    place = place << 8 | static_cast<uint8_t>(byte);
  }
  return state.ReleaseAt(place % 100);
}

std::string Move::Ref() const {
  return absl::StrCat(channel.str(), "@", generation);
}

}  // namespace modcast
