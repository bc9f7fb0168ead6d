#include "server/store/yanks.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "release/move.h"
#include "release/patterns.h"
#include "server/store/values.h"

namespace modcast {
namespace {

Yank ReadYank(const sql::Row& row) {
  return {row.String(0), row.String(1), row.String(2)};
}

absl::Status Refusal(const Digest& release, const Yank& yank) {
  const std::string reason =
      absl::StrCat("release ", release.Hex(), " is yanked",
                   yank.kind == "release" ? "" : ", as it holds " + yank.target,
                   yank.message.empty() ? "" : ": ", Printable(yank.message));
  return WithYankedRelease(PermissionDenied(reason), release);
}

absl::StatusOr<bool> Forbids(sql::Transaction& txn, const Yank& yank,
                             const Release& release) {
  if (yank.kind == "distribution") {
    ASSIGN_OR_RETURN(const auto pattern,
                     DistributionPattern::Parse(yank.target));
    return std::ranges::any_of(
        release.distributions(),
        [&](const Distribution& held) { return pattern.Matches(held); });
  }
  ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(yank.target));
  if (yank.kind == "release") return digest == release.id();
  ASSIGN_OR_RETURN(const auto holders, Releases::HoldersOf(txn, digest));
  return holders.contains(release.id());
}

absl::Status CheckNoChannelIsAt(sql::Transaction& txn, const Yank& yank) {
  constexpr absl::string_view kChannels =
      "SELECT DISTINCT m.channel FROM moves m JOIN yanked_releases y"
      " ON y.release_id IN (m.release_id, m.canary_id)"
      " WHERE y.kind = $1 AND y.target = $2 AND (m.channel, m.generation) IN"
      " (SELECT channel, max(generation) FROM moves GROUP BY channel)"
      " ORDER BY 1";
  ASSIGN_OR_RETURN(
      const auto channels,
      txn.Select<std::string>(kChannels, {yank.kind, yank.target}, ReadString));
  if (channels.empty()) return absl::OkStatus();
  return FailedPrecondition(
      "it is still the release of ", Abridge(channels),
      "; move that channel first, or pass --force to stop "
      "programs starting from it");
}

absl::Status RecordEach(AuditChain& chain, AuditRecord record, const Yank& yank,
                        const std::vector<Digest>& releases) {
  record.detail = absl::StrCat(yank.kind, " ", yank.target,
                               yank.message.empty() ? "" : ": ", yank.message);
  return chain.AppendAndClose(std::move(record), releases);
}

}  // namespace

absl::StatusOr<std::vector<Digest>> Yanks::Matching(
    sql::Transaction& txn, const Yank& yank,
    absl::flat_hash_map<Digest, bool>& judged) {
  ASSIGN_OR_RETURN(
      std::vector<Digest> ids,
      SelectDigests(txn, "SELECT id FROM releases ORDER BY created_at", {}));
  if (yank.kind != "distribution") {
    ASSIGN_OR_RETURN(const Digest digest, Digest::FromHex(yank.target));
    absl::flat_hash_set<Digest> holders = {digest};
    if (yank.kind == "digest") {
      ASSIGN_OR_RETURN(holders, Releases::HoldersOf(txn, digest));
    }
    std::erase_if(ids, [&](const Digest& id) { return !holders.contains(id); });
    return ids;
  }
  std::vector<Digest> matching;
  for (const Digest& id : ids) {
    if (!judged.contains(id)) {
      ASSIGN_OR_RETURN(const ReleasePtr release, releases_.Get(id));
      ASSIGN_OR_RETURN(judged[id], Forbids(txn, yank, *release));
    }
    if (judged[id]) matching.push_back(id);
  }
  return matching;
}

absl::StatusOr<std::vector<Digest>> Yanks::Add(const Yank& yank, bool force,
                                               const Author& author) {
  // Reading every manifest is slow, so it is done before the chain is locked.
  absl::flat_hash_map<Digest, bool> judged;
  if (yank.kind == "distribution") {
    RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) {
      return Matching(txn, yank, judged).status();
    }));
  }
  std::vector<Digest> ids;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(AuditChain chain, author.OpenChain(txn));
    ASSIGN_OR_RETURN(ids, Matching(txn, yank, judged));
    if (ids.empty()) return NotFound("no release holds " + yank.target);
    RETURN_IF_ERROR(txn.Execute(
        "INSERT INTO yanks (kind, target, message) VALUES ($1, $2, $3)"
        " ON CONFLICT (kind, target) DO UPDATE SET message = $3",
        {yank.kind, yank.target, yank.message}));
    for (const Digest& id : ids) {
      RETURN_IF_ERROR(
          txn.Execute("INSERT INTO yanked_releases (release_id, kind, target)"
                      " VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                      {Column(id), yank.kind, yank.target}));
    }
    if (!force) RETURN_IF_ERROR(CheckNoChannelIsAt(txn, yank));
    return RecordEach(chain, author.record, yank, ids);
  }));
  return ids;
}

absl::StatusOr<std::vector<Digest>> Yanks::Lift(const Yank& yank,
                                                const Author& author) {
  std::vector<Digest> freed;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(AuditChain chain, author.OpenChain(txn));
    ASSIGN_OR_RETURN(
        const auto ids,
        SelectDigests(
            txn,
            "DELETE FROM yanked_releases WHERE kind = $1 AND target = $2"
            " RETURNING release_id",
            {yank.kind, yank.target}));
    if (ids.empty()) {
      return NotFound("there is no yank of ", yank.kind, " ", yank.target);
    }
    RETURN_IF_ERROR(
        txn.Execute("DELETE FROM yanks WHERE kind = $1 AND target = $2",
                    {yank.kind, yank.target}));
    ASSIGN_OR_RETURN(
        const auto still_yanked,
        WithRow(txn, "SELECT 1 FROM yanked_releases WHERE release_id = $1",
                ids));
    freed = ids;
    std::erase_if(freed,
                  [&](const Digest& id) { return still_yanked.contains(id); });
    return RecordEach(chain, author.record, yank, ids);
  }));
  return freed;
}

absl::Status Yanks::Check(const Digest& release, AskedAt asked) {
  const auto read = [&] {
    return database_.SelectOne<Yank>(
        "SELECT y.kind, y.target, y.message FROM yanked_releases r JOIN yanks y"
        " ON y.kind = r.kind AND y.target = r.target WHERE r.release_id = $1"
        " ORDER BY r.kind, r.target LIMIT 1",
        {Column(release)}, ReadYank);
  };
  ASSIGN_OR_RETURN(const auto yank,
                   by_release_.Get(release.bytes(), asked, read));
  return yank ? Refusal(release, *yank) : absl::OkStatus();
}

absl::Status Yanks::CheckNew(sql::Transaction& txn, const Release& release) {
  ASSIGN_OR_RETURN(const auto yanks,
                   txn.Select<Yank>("SELECT kind, target, message FROM yanks",
                                    {}, ReadYank));
  for (const Yank& yank : yanks) {
    ASSIGN_OR_RETURN(const bool forbidden, Forbids(txn, yank, release));
    if (forbidden) return Refusal(release.id(), yank);
  }
  return absl::OkStatus();
}

}  // namespace modcast
