#include "server/store/yanks.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "release/move.h"
#include "release/patterns.h"
#include "server/store/values.h"

namespace modcast {
namespace {

absl::StatusOr<std::vector<Digest>> SelectIds(sql::Transaction& txn,
                                              absl::string_view query,
                                              sql::Parameters parameters) {
  std::vector<Digest> ids;
  RETURN_IF_ERROR(
      txn.Query(query, parameters, [&](const sql::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(ids.emplace_back(), Digest::FromBytes(row.Bytes(0)));
        return absl::OkStatus();
      }));
  return ids;
}

absl::Status Refusal(const Digest& release, const Yank& yank) {
  const std::string reason =
      absl::StrCat("release ", release.Hex(), " is yanked",
                   yank.kind == "release" ? "" : ", as it holds " + yank.target,
                   yank.message.empty() ? "" : ": ", Printable(yank.message));
  return WithYankedRelease(absl::PermissionDeniedError(reason), release);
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
  std::vector<std::string> channels;
  RETURN_IF_ERROR(
      txn.Query("SELECT DISTINCT m.channel FROM moves m JOIN yanked_releases y"
                " ON y.release_id IN (m.release_id, m.canary_id) WHERE y.kind "
                "= $1 AND y.target = $2"
                " AND (m.channel, m.generation) IN"
                " (SELECT channel, max(generation) FROM moves GROUP BY "
                "channel) ORDER BY 1",
                {yank.kind, yank.target}, [&](const sql::Row& row) {
                  channels.push_back(row.String(0));
                  return absl::OkStatus();
                }));
  if (channels.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it is still the release of ", Abridge(channels),
                   "; move that channel first, or pass --force to stop "
                   "programs starting from it"));
}

absl::Status RecordEach(AuditChain& chain, AuditRecord record, const Yank& yank,
                        const std::vector<Digest>& releases) {
  record.detail = absl::StrCat(yank.kind, " ", yank.target,
                               yank.message.empty() ? "" : ": ", yank.message);
  for (const Digest& release : releases) {
    record.release = release;
    NewRecord entry{.record = record};
    RETURN_IF_ERROR(chain.Append(entry).status());
  }
  return chain.Close();
}

}  // namespace

absl::StatusOr<std::vector<Digest>> Yanks::Matching(
    sql::Transaction& txn, const Yank& yank,
    absl::flat_hash_map<Digest, bool>& judged) {
  ASSIGN_OR_RETURN(
      std::vector<Digest> ids,
      SelectIds(txn, "SELECT id FROM releases ORDER BY created_at", {}));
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
    if (ids.empty())
      return absl::NotFoundError("no release holds " + yank.target);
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
        SelectIds(txn,
                  "DELETE FROM yanked_releases WHERE kind = $1 AND target = $2"
                  " RETURNING release_id",
                  {yank.kind, yank.target}));
    if (ids.empty()) {
      return absl::NotFoundError(
          absl::StrCat("there is no yank of ", yank.kind, " ", yank.target));
    }
    RETURN_IF_ERROR(
        txn.Execute("DELETE FROM yanks WHERE kind = $1 AND target = $2",
                    {yank.kind, yank.target}));
    freed.clear();
    for (const Digest& id : ids) {
      ASSIGN_OR_RETURN(
          const auto still,
          txn.QueryInteger(
              "SELECT 1 FROM yanked_releases WHERE release_id = $1",
              {Column(id)}));
      if (!still) freed.push_back(id);
    }
    return RecordEach(chain, author.record, yank, ids);
  }));
  return freed;
}

absl::Status Yanks::Check(const Digest& release, AskedAt asked) {
  const auto read = [&]() -> absl::StatusOr<std::optional<Yank>> {
    std::optional<Yank> found;
    RETURN_IF_ERROR(database_.Query(
        "SELECT y.kind, y.target, y.message FROM yanked_releases r JOIN yanks y"
        " ON y.kind = r.kind AND y.target = r.target WHERE r.release_id = $1"
        " ORDER BY r.kind, r.target LIMIT 1",
        {Column(release)}, [&](const sql::Row& row) {
          found = {row.String(0), row.String(1), row.String(2)};
          return absl::OkStatus();
        }));
    return found;
  };
  ASSIGN_OR_RETURN(const auto yank,
                   by_release_.Get(release.bytes(), asked, read));
  return yank ? Refusal(release, *yank) : absl::OkStatus();
}

absl::Status Yanks::CheckNew(sql::Transaction& txn, const Release& release) {
  std::vector<Yank> yanks;
  RETURN_IF_ERROR(txn.Query(
      "SELECT kind, target, message FROM yanks", {}, [&](const sql::Row& row) {
        yanks.push_back({row.String(0), row.String(1), row.String(2)});
        return absl::OkStatus();
      }));
  for (const Yank& yank : yanks) {
    ASSIGN_OR_RETURN(const bool forbidden, Forbids(txn, yank, release));
    if (forbidden) return Refusal(release.id(), yank);
  }
  return absl::OkStatus();
}

}  // namespace modcast
