#include "server/store/store.h"

#include <utility>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "server/store/schema.h"

namespace modcast {
namespace {

absl::StatusOr<std::string> ProvideIdentity(sql::Database& database) {
  std::string id;
  const auto take = [&](const sql::Row& row) {
    id = row.String(0);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(database.Write([&](sql::Transaction& txn) -> absl::Status {
    // Each backup of a store that had none must come to the same one.
    ASSIGN_OR_RETURN(
        const auto born,
        txn.QueryInteger(
            "SELECT created_at FROM tokens ORDER BY created_at LIMIT 1", {}));
    const Digest fresh = Digest::Of(
        absl::StrCat(born.value_or(absl::Uniform<uint64_t>(absl::BitGen()))));
    RETURN_IF_ERROR(
        txn.Execute("INSERT INTO store_identity (only_row, id) VALUES (1, $1) "
                    "ON CONFLICT DO NOTHING",
                    {sql::Blob{fresh.bytes()}}));
    return txn.Query("SELECT id FROM store_identity", {}, take);
  }));
  return absl::BytesToHexString(id);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(
    std::unique_ptr<sql::Database> database) {
  RETURN_IF_ERROR(Migrate(*database, Migrations()));
  ASSIGN_OR_RETURN(std::string id, ProvideIdentity(*database));
  return std::unique_ptr<Store>(new Store(std::move(database), std::move(id)));
}

absl::StatusOr<Digest> Store::ResolveOne(absl::string_view ref) {
  ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
  ASSIGN_OR_RETURN(const Resolution found, Resolve(parsed, /*host=*/""));
  if (!found.move || !found.move->move.state.canary) return found.release->id();
  const ChannelState::Canary& canary = *found.move->move.state.canary;
  return Invalid(parsed.str(), " is ", found.release->id().ShortHex(),
                 ", with ", canary.percent, "% of hosts on ",
                 canary.release.ShortHex(), "; name one of the two");
}

absl::StatusOr<ReleasePtr> Store::ResolveWithFiles(absl::string_view ref) {
  ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
  ASSIGN_OR_RETURN(const Resolution found, Resolve(parsed, /*host=*/""));
  RETURN_IF_ERROR(releases_.CheckNotCollected(found.release->id()));
  return found.release;
}

absl::StatusOr<Resolution> Store::Resolve(const Ref& ref,
                                          absl::string_view host,
                                          AskedAt asked) {
  Resolution resolution;
  Digest id;
  if (const auto& channel = ref.channel()) {
    const auto read = [&] {
      return channels_.Find(*channel, ref.generation());
    };
    ASSIGN_OR_RETURN(MoveRecord record,
                     moves_by_ref_.Get(ref.str(), asked, read));
    id = record.move.ReleaseFor(host);
    resolution.move = std::move(record);
  } else {
    ASSIGN_OR_RETURN(id, releases_.FindByPrefix(ref.str()));
  }
  ASSIGN_OR_RETURN(resolution.release, releases_.Get(id));
  return resolution;
}

}  // namespace modcast
