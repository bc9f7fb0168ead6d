#include "release/move.h"

#include <utility>

#include "absl/strings/cord.h"
#include "release/encoding.h"

namespace modcast {

constexpr absl::string_view kYankedPayload = "modcast/yanked-release";

absl::Status WithYankedRelease(absl::Status refusal, const Digest& release) {
  refusal.SetPayload(kYankedPayload, absl::Cord(release.Hex()));
  return refusal;
}

std::optional<Digest> YankedRelease(const absl::Status& refusal) {
  const auto hex = refusal.GetPayload(kYankedPayload);
  if (!hex) return std::nullopt;
  return Digest::FromHex(std::string(*hex)).value();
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
