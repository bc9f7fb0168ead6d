#include "server/audit/import_set_merge.h"

#include <algorithm>
#include <utility>

namespace modcast {

ImportSetMerge::ImportSetMerge(AuditLog& log, ImportSetFilter& filter,
                               RecordQuery query,
                               const std::vector<Lead>& leads)
    : log_(log), filter_(filter), query_(std::move(query)) {
  for (const Lead& lead : leads) {
    cursors_.emplace(Place(lead.sequence), Cursor{lead.import_set});
  }
}

absl::Status ImportSetMerge::Refill(Cursor& cursor, int64_t from) {
  constexpr int64_t kMaxReadSize = 32;
  ASSIGN_OR_RETURN(const bool wanted, filter_.MayTake(cursor.import_set));
  if (!wanted) return absl::OkStatus();
  RecordQuery query = query_;
  query.import_set = cursor.import_set.id;
  (query.newest_first ? query.last : query.first) = from;
  ASSIGN_OR_RETURN(cursor.ahead, log_.Read(query, cursor.read_size));
  std::ranges::reverse(cursor.ahead);
  cursor.read_size = std::min(2 * cursor.read_size, kMaxReadSize);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<StoredRecord>> ImportSetMerge::Next() {
  std::optional<StoredRecord> next;
  while (!next && !cursors_.empty()) {
    auto node = cursors_.extract(cursors_.begin());
    std::vector<StoredRecord>& ahead = node.mapped().ahead;
    if (ahead.empty()) {
      RETURN_IF_ERROR(Refill(node.mapped(), Place(node.key())));
      if (ahead.empty()) continue;
    } else {
      next = std::move(ahead.back());
      ahead.pop_back();
    }
    node.key() =
        ahead.empty() ? node.key() + 1 : Place(ahead.back().record.sequence);
    cursors_.insert(std::move(node));
  }
  return next;
}

}  // namespace modcast
