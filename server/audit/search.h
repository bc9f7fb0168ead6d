#ifndef MODCAST_SERVER_AUDIT_SEARCH_H_
#define MODCAST_SERVER_AUDIT_SEARCH_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "modcast/v1/audit.pb.h"
#include "server/audit/footprint_filter.h"
#include "server/store/store.h"

namespace modcast {

// One search of the audit log, a page at a time. No transaction stays open
// between pages.
class AuditSearch {
 public:
  // A process is incomplete once its host has been silent for `host_timeout`.
  static absl::StatusOr<std::unique_ptr<AuditSearch>> Start(
      Store& store, const v1::SearchRequest& request,
      absl::Duration host_timeout);

  // An empty page is the end. A search that follows the log can be asked again.
  absl::StatusOr<v1::SearchResponse> NextPage();

 private:
  AuditSearch(Store& store, const v1::SearchRequest& request,
              absl::Duration host_timeout, FootprintFilter::Wanted wanted);

  // The next records in order, some of which the filter may not take.
  absl::StatusOr<std::vector<StoredRecord>> ReadAhead(int64_t limit);
  absl::Status AddSet(const Digest& digest, v1::SearchResponse& page);

  Store& store_;
  const absl::Duration host_timeout_;
  const bool follow_;
  const bool check_indexes_;
  FootprintFilter filter_;
  RecordQuery query_;  // Its range shrinks as the search goes.
  int64_t left_;
  absl::flat_hash_set<Digest> checked_sets_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_SEARCH_H_
