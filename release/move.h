#ifndef MODCAST_RELEASE_MOVE_H_
#define MODCAST_RELEASE_MOVE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "release/digest.h"
#include "release/names.h"

namespace modcast {

// Where a channel points.
struct ChannelState {
  struct Canary {
    friend bool operator==(const Canary&, const Canary&) = default;

    Digest release;
    uint32_t percent = 0;  // Of hosts, from 1 to 99.
  };

  // The release of the hosts at `place`, from 0 to 99, in the order of joining.
  const Digest& ReleaseAt(uint32_t place) const {
    return canary && place < canary->percent ? canary->release : release;
  }

  friend bool operator==(const ChannelState&, const ChannelState&) = default;

  Digest release;
  std::optional<Canary> canary;
};

// Marks a refusal as that of a yanked release, and reads that mark.
absl::Status WithYankedRelease(absl::Status refusal, const Digest& release);
std::optional<Digest> YankedRelease(const absl::Status& refusal);

// The highest number that a move may skip to. It leaves room to count on.
inline constexpr int64_t kMaxSkipTarget = 1'000'000'000;

// A channel's whole new state.
struct Move {
  // The bytes that stand for the move under a signature.
  std::string Encode() const;

  // The release that `host` runs. A host keeps its place in the order in which
  // hosts join a canary, so raising the percentage only adds hosts.
  const Digest& ReleaseFor(absl::string_view host) const;

  // "prod@41".
  std::string Ref() const;

  // The number of the move that this one follows, or 0.
  int64_t previous() const { return generation - 1 - skipped; }

  bool Names(const Digest& release) const {
    return state.release == release ||
           (state.canary && state.canary->release == release);
  }

  ChannelName channel;
  int64_t generation = 0;  // 1 for a channel's first move.
  ChannelState state;
  int64_t skipped = 0;  // The numbers left out before it, after a restore.
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_MOVE_H_
