#include "server/store/audit_chain.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "base/compression.h"
#include "base/text.h"
#include "server/store/values.h"

namespace modcast {

void NewRecord::SetModules(const ModuleSet& set) {
  record.modules = set.digest();
  compressed_modules = set.Pack();
}

absl::StatusOr<AuditChain> AuditChain::Open(sql::Transaction& txn) {
  AuditChain chain(txn);
  RETURN_IF_ERROR(txn.Query(
      "UPDATE audit_head SET received_at = received_at"
      " RETURNING sequence, hash, received_at",
      {}, [&](const sql::Row& row) {
        chain.head_ = {row.Integer(0), DigestAt(row, 1).value_or(Digest())};
        chain.now_ = absl::FromUnixMicros(
            std::max(row.Integer(2), absl::ToUnixMicros(absl::Now())));
        return absl::OkStatus();
      }));
  return chain;
}

absl::Status AuditChain::AppendAndClose(NewRecord entry) {
  RETURN_IF_ERROR(Append(entry).status());
  return Close();
}

absl::Status AuditChain::AppendAndClose(AuditRecord record,
                                        absl::Span<const Digest> releases) {
  for (const Digest& release : releases) {
    record.release = release;
    NewRecord entry{.record = record};
    RETURN_IF_ERROR(Append(entry).status());
  }
  return Close();
}

void AuditChain::LimitNewSets(std::optional<SetVolume> volume) {
  limit_ = volume;
  before_limit_ = new_sets_;
}

absl::Status AuditChain::Count(SetVolume more) {
  new_sets_.names += more.names;
  new_sets_.bytes += more.bytes;
  if (!limit_ || (new_sets_.names - before_limit_.names <= limit_->names &&
                  new_sets_.bytes - before_limit_.bytes <= limit_->bytes)) {
    return absl::OkStatus();
  }
  return Invalid("a batch's sets of modules may have ", limit_->names,
                 " names together, in ", limit_->bytes >> 20, " MiB");
}

AuditChain::ImportSetKey AuditChain::KeyOf(const AuditRecord& record) {
  return {record.release == Digest() ? std::nullopt : record.release,
          record.modules};
}

absl::Status AuditChain::Expect(absl::Span<const AuditRecord* const> records) {
  std::vector<ImportSetKey> unknown;
  for (const AuditRecord* record : records) {
    if (import_sets_.try_emplace(KeyOf(*record)).second) {
      unknown.push_back(KeyOf(*record));
    }
  }
  sql::ParameterSets sets;
  for (const auto& [release, modules] : unknown) {
    sets.push_back({Column(release), Column(modules)});
  }
  return txn_->QueryEach(
      "SELECT m.id, m.size, (SELECT id FROM footprints"
      " WHERE release_id = $1 AND set_id = m.id)"
      " FROM (SELECT id, size FROM module_sets WHERE digest = $2"
      " UNION ALL SELECT 0, 0 WHERE length($2) = 0) m",
      sets, [&](size_t i, const sql::Row& row) {
        if (const auto& modules = unknown[i].second) {
          sets_[*modules] = {row.Integer(0), row.Integer(1)};
        }
        if (!row.IsNull(2)) import_sets_[unknown[i]] = row.Integer(2);
        return absl::OkStatus();
      });
}

absl::StatusOr<AuditChain::SetRow> AuditChain::ProvideSet(
    const NewRecord& entry) {
  if (!entry.record.modules) return SetRow();
  const Digest& digest = *entry.record.modules;
  SetRow& found = sets_[digest];
  if (found.id != 0) return found;
  RETURN_IF_ERROR(
      Count({.bytes = DecompressedSize(entry.compressed_modules).value_or(0)}));
  const auto set = ModuleSet::Unpack(digest, entry.compressed_modules);
  if (!set.ok()) return Invalid(set.status().message());
  RETURN_IF_ERROR(Count({.names = set->names().size()}));
  found = {entry.record.sequence, std::ssize(set->names())};
  RETURN_IF_ERROR(
      txn_->Execute("INSERT INTO module_sets (id, digest, size, compressed) "
                    "VALUES ($1, $2, $3, $4)",
                    {found.id, Column(digest), found.size,
                     sql::Blob{entry.compressed_modules}}));
  for (const std::string& name : set->names()) {
    RETURN_IF_ERROR(txn_->Execute(
        "INSERT INTO module_set_members (name, set_id) VALUES ($1, $2)",
        {name, found.id}));
  }
  return found;
}

absl::StatusOr<int64_t> AuditChain::ProvideImportSet(const AuditRecord& record,
                                                     int64_t set) {
  int64_t& id = import_sets_[KeyOf(record)];
  if (id != 0) return id;
  id = record.sequence;
  RETURN_IF_ERROR(txn_->Execute(
      "INSERT INTO footprints (id, release_id, set_id) VALUES ($1, $2, $3)",
      {id, Column(record.release), set}));
  return id;
}

absl::StatusOr<int64_t> AuditChain::Append(NewRecord& entry) {
  AuditRecord& record = entry.record;
  record.sequence = head_.sequence + 1;
  record.received = now_;
  record.time =
      record.time > absl::UnixEpoch() ? std::min(record.time, now_) : now_;
  if (record.release == Digest()) record.release.reset();
  // A refusal may quote what a caller sent, which no database need take as
  // text.
  if (!IsUtf8(record.detail) || record.detail.find('\0') != std::string::npos) {
    record.detail = Printable(record.detail);
  }
  RETURN_IF_ERROR(Expect({&record}));
  ASSIGN_OR_RETURN(const SetRow set, ProvideSet(entry));
  ASSIGN_OR_RETURN(const int64_t import_set, ProvideImportSet(record, set.id));
  head_ = {record.sequence, record.HashAfter(head_.hash)};
  RETURN_IF_ERROR(txn_->Execute(
      "INSERT INTO audit_log (sequence, received_at, happened_at, kind, token,"
      " peer, host, user_name, pid, program, process, is_last, ref, footprint,"
      " detail, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,"
      " $12, $13, $14, $15, $16)",
      {record.sequence, Column(record.received), Column(record.time),
       record.kind, record.identity, record.peer, record.host, record.user,
       record.pid, record.program, sql::Blob{record.process},
       int64_t{record.last}, record.ref, import_set, record.detail,
       Column(head_.hash)}));
  if (absl::c_linear_search(kAnnouncedKinds, record.kind)) {
    RETURN_IF_ERROR(txn_->Announce());
  }
  return set.size;
}

absl::Status AuditChain::Close() {
  return txn_->Execute(
      "UPDATE audit_head SET sequence = $1, hash = $2, received_at = $3",
      {head_.sequence, Column(head_.hash), Column(now_)});
}

absl::StatusOr<AuditChain> Author::OpenChain(sql::Transaction& txn) const {
  ASSIGN_OR_RETURN(AuditChain chain, AuditChain::Open(txn));
  if (token == nullptr) return chain;
  // Its name may have gone to a new token.
  ASSIGN_OR_RETURN(const auto unrevoked,
                   txn.QueryInteger("SELECT 1 FROM tokens WHERE name = $1"
                                    " AND created_at = $2 AND revoked = 0",
                                    {token->name, Column(token->created)}));
  Identity current = *token;
  current.revoked = !unrevoked;
  RETURN_IF_ERROR(current.CheckWorks());
  return chain;
}

}  // namespace modcast
