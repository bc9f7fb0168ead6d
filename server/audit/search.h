#ifndef MODCAST_SERVER_AUDIT_SEARCH_H_
#define MODCAST_SERVER_AUDIT_SEARCH_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "modcast/v1/audit.pb.h"
#include "server/audit/import_set_filter.h"
#include "server/audit/import_set_merge.h"
#include "server/store/store.h"

namespace modcast {

// One search of the audit log, a page at a time. No transaction stays open
// between pages. What is common is soonest found by reading the log in order,
// and what is rare by merging its import sets, so a search may do both.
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
              absl::Duration host_timeout, ImportSetFilter::Wanted wanted);

  // Starts to merge, if that now looks cheaper than to read on in order.
  absl::Status ConsiderMerging();
  // The next record, which the filter may not take. Nothing at the end.
  absl::StatusOr<std::optional<StoredRecord>> NextRecord();
  absl::Status AddSet(const Digest& digest, v1::SearchResponse& page);

  Store& store_;
  const absl::Duration host_timeout_;
  const bool follow_;
  const bool check_indexes_;
  ImportSetFilter filter_;
  RecordQuery query_;  // Its range shrinks as the search goes.
  int64_t left_;
  std::vector<StoredRecord> ahead_;  // Read in order. The next is at the back.
  std::optional<ImportSetMerge> merge_;
  // How many records were read in vain, less an allowance for each one taken,
  // and at how many a merge is next considered.
  int64_t waste_ = 0;
  int64_t tolerated_waste_ = 0;
  absl::flat_hash_set<Digest> checked_sets_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_SEARCH_H_
