#include "server/store/channels.h"

#include <utility>

#include "release/difference.h"
#include "release/patterns.h"
#include "server/store/values.h"
#include "server/store/yanks.h"

namespace modcast {
namespace {

constexpr absl::string_view kMoveColumns =
    "channel, generation, release_id, canary_id, canary_percent, action,"
    " message, signature, moved_by, moved_at";
// No move is ever deleted, so what one skipped follows from the one before it.
constexpr absl::string_view kSkipped =
    "generation - 1 - coalesce((SELECT max(e.generation) FROM moves e"
    " WHERE e.channel = m.channel AND e.generation < m.generation), 0)";

absl::StatusOr<MoveRecord> ReadMove(const sql::Row& row) {
  ASSIGN_OR_RETURN(const auto channel, ChannelName::Parse(row.Bytes(0)));
  Move move{.channel = channel,
            .generation = row.Integer(1),
            .skipped = row.Integer(10)};
  ASSIGN_OR_RETURN(move.state.release, Digest::FromBytes(row.Bytes(2)));
  if (!row.IsNull(3)) {
    ASSIGN_OR_RETURN(const Digest canary, Digest::FromBytes(row.Bytes(3)));
    move.state.canary = {canary, static_cast<uint32_t>(row.Integer(4))};
  }
  return MoveRecord{.move = std::move(move),
                    .action = row.String(5),
                    .message = row.String(6),
                    .signature = row.String(7),
                    .identity = row.String(8),
                    .time = TimeAt(row, 9)};
}

std::string MovesQuery(absl::string_view clauses) {
  return absl::StrCat("SELECT ", kMoveColumns, ", ", kSkipped, " FROM moves m ",
                      clauses);
}

absl::Status InsertIfNext(sql::Transaction& txn, const MoveRecord& record) {
  const Move& move = record.move;
  ASSIGN_OR_RETURN(const auto last,
                   txn.QueryInteger("SELECT coalesce(max(generation), 0)"
                                    " FROM moves WHERE channel = $1",
                                    {move.channel.str()}));
  if (last != move.previous()) {
    return absl::AbortedError(absl::StrCat("channel ", move.channel.str(),
                                           " is at move ", last.value_or(0),
                                           ", not ", move.previous()));
  }
  const auto& canary = move.state.canary;
  return txn.Execute(
      absl::StrCat("INSERT INTO moves (", kMoveColumns,
                   ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)"),
      {move.channel.str(), move.generation, Column(move.state.release),
       canary ? Column(canary->release) : sql::Value(),
       int64_t{canary ? canary->percent : 0}, record.action, record.message,
       sql::Blob{record.signature}, record.identity, Column(record.time)});
}

}  // namespace

std::vector<Digest> ReleasesOf(const ChannelState& state) {
  std::vector<Digest> ids = {state.release};
  if (state.canary) ids.push_back(state.canary->release);
  return ids;
}

absl::StatusOr<NewRecord> Channels::Describe(const MoveRecord& record,
                                             const AuditRecord& caller) {
  const Move& move = record.move;
  const auto& canary = move.state.canary;
  NewRecord entry{.record = {.time = record.time,
                             .kind = record.action,
                             .identity = record.identity,
                             .peer = caller.peer,
                             .host = caller.host,
                             .ref = move.Ref(),
                             .release = record.NewestRelease(),
                             .detail = record.message}};
  if (canary) {
    entry.record.detail = absl::StrCat(
        canary->percent, "% of hosts, the rest on ", move.state.release.Hex(),
        record.message.empty() ? "" : ": ", record.message);
  }
  ASSIGN_OR_RETURN(const auto earlier,
                   History(move.channel, move.previous(), 1));
  ReleasePtr before;
  if (!earlier.empty()) {
    ASSIGN_OR_RETURN(before, releases_.Get(earlier[0].move.state.release));
  }
  ASSIGN_OR_RETURN(const ReleasePtr after,
                   releases_.Get(*entry.record.release));
  std::vector<const Distribution*> changed;
  for (const auto& [then, now] : CompareReleases(before.get(), *after)) {
    changed.push_back(now ? now : then);
  }
  entry.SetModules(TopLevelModules(changed));
  return entry;
}

absl::Status Channels::Commit(const MoveRecord& record, const Author& author) {
  const Move& move = record.move;
  std::vector<CheckedRelease> releases;
  for (const Digest& id : ReleasesOf(move.state)) {
    ASSIGN_OR_RETURN(releases.emplace_back(), releases_.Check(id));
  }
  ASSIGN_OR_RETURN(const NewRecord entry, Describe(record, author.record));
  absl::Status status =
      database_.Write([&](sql::Transaction& txn) -> absl::Status {
        for (const CheckedRelease& checked : releases) {
          RETURN_IF_ERROR(Releases::CreateTrees(txn, checked, record.identity));
        }
        ASSIGN_OR_RETURN(AuditChain chain, author.OpenChain(txn));
        RETURN_IF_ERROR(chain.AppendAndClose(entry));
        for (const CheckedRelease& checked : releases) {
          RETURN_IF_ERROR(Releases::Create(txn, checked));
          ASSIGN_OR_RETURN(const ReleasePtr release, releases_.Get(checked.id));
          RETURN_IF_ERROR(Yanks::CheckNew(txn, *release));
        }
        return InsertIfNext(txn, record);
      });
  if (!absl::IsAborted(status)) return status;
  // The caller may have missed the answer to its first try.
  const auto made = Find(move.channel, move.generation);
  if (absl::IsUnavailable(made.status())) return made.status();
  const bool repeated = made.ok() && made->move.Encode() == move.Encode() &&
                        made->signature == record.signature &&
                        made->identity == record.identity;
  if (!repeated) return status;
  // That try may not have reached the standby. Opening the chain writes a row,
  // so this commit returns only once the standby has all that came before it.
  return database_.Write(
      [](sql::Transaction& txn) { return AuditChain::Open(txn).status(); });
}

absl::StatusOr<MoveRecord> Channels::Find(const ChannelName& channel,
                                          int64_t generation) {
  ASSIGN_OR_RETURN(std::vector<MoveRecord> found,
                   History(channel, generation ? generation : INT64_MAX, 1));
  if (!found.empty() && found[0].move.generation >= generation) {
    return std::move(found[0]);
  }
  if (generation == 0) {
    return NotFound("there is no channel '", channel.str(), "'");
  }
  ASSIGN_OR_RETURN(const MoveRecord last, Find(channel, 0));
  return NotFound(
      "there is no move ", channel.str(), "@", generation,
      generation < last.move.generation ? ": that number was skipped" : "",
      "; the last is ", last.move.Ref());
}

absl::StatusOr<std::vector<MoveRecord>> Channels::History(
    const ChannelName& channel, int64_t newest, int64_t limit) {
  return database_.Select<MoveRecord>(
      MovesQuery("WHERE channel = $1 AND generation <= $2"
                 " ORDER BY generation DESC LIMIT $3"),
      {channel.str(), newest, limit}, ReadMove);
}

absl::StatusOr<std::vector<MoveRecord>> Channels::SignedMovesTo(
    const Digest& release, size_t limit,
    absl::FunctionRef<bool(const MoveRecord&)> wanted) {
  std::vector<MoveRecord> records;
  // Oldest first, so that no later move can crowd out a good one.
  RETURN_IF_ERROR(database_.Query(
      MovesQuery("WHERE (release_id = $1 OR canary_id = $1)"
                 " AND length(signature) > 0 ORDER BY moved_at"),
      {Column(release)}, [&](const sql::Row& row) -> absl::Status {
        if (records.size() == limit) return absl::OkStatus();
        ASSIGN_OR_RETURN(MoveRecord record, ReadMove(row));
        if (wanted(record)) records.push_back(std::move(record));
        return absl::OkStatus();
      }));
  return records;
}

absl::StatusOr<std::vector<MoveRecord>> Channels::Heads() {
  return database_.Select<MoveRecord>(
      MovesQuery("WHERE (channel, generation) IN (SELECT channel,"
                 " max(generation) FROM moves GROUP BY channel)"
                 " ORDER BY channel"),
      {}, ReadMove);
}

}  // namespace modcast
