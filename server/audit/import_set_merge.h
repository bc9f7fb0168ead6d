#ifndef MODCAST_SERVER_AUDIT_IMPORT_SET_MERGE_H_
#define MODCAST_SERVER_AUDIT_IMPORT_SET_MERGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "server/audit/import_set_filter.h"
#include "server/store/audit_log.h"

namespace modcast {

// The records of some import sets, in the order of a query. An import set is
// not examined or read until the merge reaches it.
class ImportSetMerge {
 public:
  ImportSetMerge(AuditLog& log, ImportSetFilter& filter, RecordQuery query,
                 const std::vector<Lead>& leads);

  // Nothing at the end.
  absl::StatusOr<std::optional<StoredRecord>> Next();

  // The highest sequence that it covers.
  int64_t last() const { return query_.last; }

 private:
  struct Cursor {
    ImportSet import_set;
    std::vector<StoredRecord> ahead;  // The next is at the back.
    int64_t read_size = 4;
  };

  // Turns a sequence into its place in the order, and back.
  int64_t Place(int64_t sequence) const {
    return query_.newest_first ? -sequence : sequence;
  }
  absl::Status Refill(Cursor& cursor, int64_t from);

  AuditLog& log_;
  ImportSetFilter& filter_;
  const RecordQuery query_;
  // By the place of the next record, or else the earliest that it could have.
  std::multimap<int64_t, Cursor> cursors_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_IMPORT_SET_MERGE_H_
