#include "server/store/audit_chain.h"

#include <algorithm>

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
        chain.head_ = {row.Integer(0),
                       OptionalDigest(row.Bytes(1)).value_or(Digest())};
        chain.now_ = absl::FromUnixMicros(
            std::max(row.Integer(2), absl::ToUnixMicros(absl::Now())));
        return absl::OkStatus();
      }));
  return chain;
}

absl::Status AuditChain::AppendOne(sql::Transaction& txn, NewRecord entry) {
  ASSIGN_OR_RETURN(AuditChain chain, Open(txn));
  RETURN_IF_ERROR(chain.Append(entry).status());
  return chain.Close();
}

absl::StatusOr<AuditChain::SetRow> AuditChain::ProvideSet(
    const NewRecord& entry) {
  if (!entry.record.modules) return SetRow();
  const Digest& digest = *entry.record.modules;
  SetRow& found = sets_[digest];
  if (found.id != 0) return found;
  RETURN_IF_ERROR(
      txn_->Query("SELECT id, size FROM module_sets WHERE digest = $1",
                  {Column(digest)}, [&](const sql::Row& row) {
                    found = {row.Integer(0), row.Integer(1)};
                    return absl::OkStatus();
                  }));
  if (found.id != 0) return found;

  const auto set = ModuleSet::Unpack(digest, entry.compressed_modules);
  if (!set.ok()) return Invalid(set.status().message());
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

absl::StatusOr<int64_t> AuditChain::ProvideFootprint(const AuditRecord& record,
                                                     int64_t set) {
  int64_t& id = footprints_[{record.release.value_or(Digest()), set}];
  if (id != 0) return id;
  ASSIGN_OR_RETURN(
      const auto found,
      txn_->QueryInteger(
          "SELECT id FROM footprints WHERE release_id = $1 AND set_id = $2",
          {Column(record.release), set}));
  id = found.value_or(record.sequence);
  if (!found) {
    RETURN_IF_ERROR(txn_->Execute(
        "INSERT INTO footprints (id, release_id, set_id) VALUES ($1, $2, $3)",
        {id, Column(record.release), set}));
  }
  return id;
}

absl::StatusOr<int64_t> AuditChain::Append(NewRecord& entry) {
  AuditRecord& record = entry.record;
  record.sequence = head_.sequence + 1;
  record.received = now_;
  record.time =
      record.time > absl::UnixEpoch() ? std::min(record.time, now_) : now_;
  if (record.release == Digest()) record.release.reset();
  ASSIGN_OR_RETURN(const SetRow set, ProvideSet(entry));
  ASSIGN_OR_RETURN(const int64_t footprint, ProvideFootprint(record, set.id));
  head_ = {record.sequence, record.HashAfter(head_.hash)};
  RETURN_IF_ERROR(txn_->Execute(
      "INSERT INTO audit_log (sequence, received_at, happened_at, kind, token, "
      "peer,"
      " host, user_name, pid, program, process, is_last, ref, footprint, "
      "detail, hash)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, "
      "$15, $16)",
      {record.sequence, Column(record.received), Column(record.time),
       record.kind, record.identity, record.peer, record.host, record.user,
       record.pid, record.program, sql::Blob{record.process},
       int64_t{record.last}, record.ref, footprint, record.detail,
       Column(head_.hash)}));
  return set.size;
}

absl::Status AuditChain::Close() {
  return txn_->Execute(
      "UPDATE audit_head SET sequence = $1, hash = $2, received_at = $3",
      {head_.sequence, Column(head_.hash), Column(now_)});
}

}  // namespace modcast
