#include "server/store/audit_log.h"

#include <utility>

#include "release/encoding.h"
#include "server/store/values.h"

namespace modcast {
namespace {

std::string Encode(int64_t sequence, const AuditRecord& record) {
  Encoder out("modcast audit 1");
  out.Number(sequence);
  out.Number(absl::ToUnixMicros(record.time));
  out.String(record.kind);
  out.String(record.identity);
  out.String(record.peer);
  out.Number(record.fields.size());
  for (const auto& [name, value] : record.fields) {
    out.String(name);
    out.String(value);
  }
  return std::move(out).Finish();
}

}  // namespace

absl::Status AppendToAuditLog(sql::Transaction& txn,
                              const AuditRecord& record) {
  int64_t sequence = 0;
  Hasher hasher;
  RETURN_IF_ERROR(txn.Query(
      "UPDATE audit_head SET sequence = sequence + 1 RETURNING sequence, hash",
      {}, [&](const sql::Row& row) {
        sequence = row.Integer(0);
        hasher.Update(row.Bytes(1));
        return absl::OkStatus();
      }));
  const std::string bytes = Encode(sequence, record);
  hasher.Update(bytes);
  const Digest hash = hasher.Finish();
  RETURN_IF_ERROR(txn.Execute(
      "INSERT INTO audit_log (sequence, record, hash) VALUES ($1, $2, $3)",
      {sequence, sql::Blob{bytes}, Column(hash)}));
  return txn.Execute("UPDATE audit_head SET hash = $1", {Column(hash)});
}

}  // namespace modcast
