#include "server/store/authority.h"

#include <set>
#include <utility>
#include <vector>

#include "release/difference.h"
#include "server/store/claims.h"

namespace modcast {
namespace {

// The pairs of releases between which the move takes some host.
std::set<std::pair<Digest, Digest>> Transitions(const ChannelState& from,
                                                const ChannelState& to) {
  std::set<std::pair<Digest, Digest>> pairs;
  for (uint32_t place = 0; place < 100; ++place)
    pairs.emplace(from.ReleaseAt(place), to.ReleaseAt(place));
  return pairs;
}

absl::Status CheckChanges(Store& store, const Identity& identity,
                          const Release* before, const Digest& after) {
  ASSIGN_OR_RETURN(const ReleasePtr release, store.releases().Get(after));
  for (const auto& [then, now] : CompareReleases(before, *release)) {
    RETURN_IF_ERROR(identity.CheckDistribution((now ? now : then)->name));
  }
  return absl::OkStatus();
}

absl::Status CheckChanges(Store& store, const Identity& identity,
                          const Move& move) {
  if (move.generation == 1) {
    for (const Digest& id : ReleasesOf(move.state))
      RETURN_IF_ERROR(CheckChanges(store, identity, nullptr, id));
    return absl::OkStatus();
  }
  const absl::StatusOr<MoveRecord> last =
      store.channels().Find(move.channel, move.generation - 1);
  if (absl::IsNotFound(last.status()))
    return absl::AbortedError(last.status().message());
  RETURN_IF_ERROR(last.status());
  for (const auto& [from, to] : Transitions(last->move.state, move.state)) {
    ASSIGN_OR_RETURN(const ReleasePtr before, store.releases().Get(from));
    RETURN_IF_ERROR(CheckChanges(store, identity, before.get(), to));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> MayRead(Store& store, const Identity& identity,
                             const Digest& digest) {
  bool readable = identity.channels.empty();
  if (readable) return true;
  RETURN_IF_ERROR(
      store.database().Read([&](sql::Transaction& txn) -> absl::Status {
        ASSIGN_OR_RETURN(
            readable,
            Claims(txn, identity).CanRead(digest, /*as_directory=*/true));
        return absl::OkStatus();
      }));
  return readable;
}

absl::Status CheckMayMove(Store& store, const Identity& identity,
                          const Move& move) {
  RETURN_IF_ERROR(identity.CheckChannel(move.channel.str()));
  RETURN_IF_ERROR(
      store.database().Read([&](sql::Transaction& txn) -> absl::Status {
        Claims claims(txn, identity);
        for (const Digest& id : ReleasesOf(move.state)) {
          RETURN_IF_ERROR(claims.Check({id}));
          ASSIGN_OR_RETURN(const ReleasePtr release, store.releases().Get(id));
          RETURN_IF_ERROR(claims.CheckAll(*release, store.releases()));
        }
        return absl::OkStatus();
      }));
  return identity.distributions.empty() ? absl::OkStatus()
                                        : CheckChanges(store, identity, move);
}

}  // namespace modcast
