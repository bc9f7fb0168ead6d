#ifndef MODCAST_SERVER_STORE_AUDIT_CHAIN_H_
#define MODCAST_SERVER_STORE_AUDIT_CHAIN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "release/audit_record.h"
#include "server/sql/sql.h"
#include "server/store/identity.h"

namespace modcast {

// The kinds of record that change what a caller is told. Open streams, on any
// server, must hear of them at once, and no earlier answer may be shared.
inline constexpr absl::string_view kAnnouncedKinds[] = {
    "publish", "promote", "rollback", "token", "yank", "unyank"};

// A record on its way into the log. The chain sets its sequence and `received`,
// and takes an unset or future `time` as now.
struct NewRecord {
  // Points the record at `set`.
  void SetModules(const ModuleSet& set);

  AuditRecord record;
  // The set `record.modules`, packed. It is read, and checked,
  // only if the log does not have that set yet.
  std::string compressed_modules;
};

// How large some sets of modules are together.
struct SetVolume {
  uint64_t names = 0;
  uint64_t bytes = 0;  // Unpacked.
};

// Appends to the log, as a part of a transaction. Others that append wait until
// that ends, so open the chain before reading what they could change.
class AuditChain {
 public:
  static absl::StatusOr<AuditChain> Open(sql::Transaction& txn);

  // Looks up in one round trip what appending would for each of `records`.
  absl::Status Expect(absl::Span<const AuditRecord* const> records);
  // Completes `entry.record`. Returns how many modules it has. InvalidArgument
  // if its set is needed and is not what its digest says.
  absl::StatusOr<int64_t> Append(NewRecord& entry);
  // Must come before the commit.
  absl::Status Close();
  absl::Status AppendAndClose(NewRecord entry);
  // The same, with a copy of `record` for each of `releases`.
  absl::Status AppendAndClose(AuditRecord record,
                              absl::Span<const Digest> releases);

  // Of the sets that have been added so far. Each name is a row.
  const SetVolume& new_sets() const { return new_sets_; }
  // From now on, Append() gives InvalidArgument rather than add more than
  // `volume` of new sets. Without it, there is no limit.
  void LimitNewSets(std::optional<SetVolume> volume);

 private:
  struct SetRow {
    int64_t id = 0;
    int64_t size = 0;
  };

  // A release and a set of modules.
  using ImportSetKey = std::pair<std::optional<Digest>, std::optional<Digest>>;
  static ImportSetKey KeyOf(const AuditRecord& record);

  explicit AuditChain(sql::Transaction& txn) : txn_(&txn) {}

  absl::Status Count(SetVolume more);
  absl::StatusOr<SetRow> ProvideSet(const NewRecord& entry);
  absl::StatusOr<int64_t> ProvideImportSet(const AuditRecord& record,
                                           int64_t set);

  sql::Transaction* txn_;
  AuditPosition head_;
  absl::Time now_;
  SetVolume new_sets_;
  std::optional<SetVolume> limit_;
  SetVolume before_limit_;  // `new_sets_` when the limit was set.
  // An id of 0 says that the log does not have it.
  absl::flat_hash_map<Digest, SetRow> sets_;
  std::map<ImportSetKey, int64_t> import_sets_;
};

// Who asks for a change to the store.
struct Author {
  // Opens the chain for the change. Unauthenticated if the token has stopped
  // working since it was accepted. A revocation opens the chain too, so no
  // change commits after that of its token.
  absl::StatusOr<AuditChain> OpenChain(sql::Transaction& txn) const;

  AuditRecord record;               // The start of the change's record.
  const Identity* token = nullptr;  // Null for the server itself.
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_AUDIT_CHAIN_H_
