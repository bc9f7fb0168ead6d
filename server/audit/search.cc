#include "server/audit/search.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

constexpr int64_t kPageSize = 500;
// A merge of this many import sets costs no more to set up than a page to read.
constexpr int64_t kFewImportSets = 250;
// About how many records can be read in order for the cost of merging one.
constexpr int64_t kMergeCost = 4;

absl::StatusOr<ImportSetFilter::Wanted> ParseWanted(
    const v1::SearchRequest::Filter& filter, Store& store) {
  ImportSetFilter::Wanted wanted{.module = std::string(Trim(filter.module()))};
  if (!filter.distribution().empty()) {
    ASSIGN_OR_RETURN(wanted.distribution,
                     DistributionPattern::Parse(filter.distribution()));
  }
  if (!filter.digest().empty()) {
    ASSIGN_OR_RETURN(wanted.digest, Digest::FromHex(Trim(filter.digest())));
  }
  if (!filter.release().empty()) {
    ASSIGN_OR_RETURN(wanted.release, store.ResolveOne(filter.release()));
  }
  return wanted;
}

// What the hash does not cover, or what could not be sent for it to be checked.
absl::Status CheckSound(const StoredRecord& stored) {
  const AuditRecord& record = stored.record;
  const bool is_text = std::ranges::all_of(
      std::array{&record.kind, &record.identity, &record.peer, &record.host,
                 &record.user, &record.program, &record.ref, &record.detail},
      [](const std::string* text) { return IsUtf8(*text); });
  // Searches look for a record's import set only among those as old as it.
  if (is_text && stored.import_set >= 1 && stored.import_set <= record.sequence)
    return absl::OkStatus();
  return DataLoss("the audit log has been altered: record ", record.sequence,
                  " was changed");
}

v1::ProcessState StateOf(const StoredRecord& stored,
                         absl::Duration host_timeout) {
  if (stored.record.process.empty()) return v1::PROCESS_STATE_UNSPECIFIED;
  if (!stored.vouched_at) return v1::ENDED;
  return absl::Now() - *stored.vouched_at < host_timeout ? v1::RUNNING
                                                         : v1::INCOMPLETE;
}

}  // namespace

AuditSearch::AuditSearch(Store& store, const v1::SearchRequest& request,
                         absl::Duration host_timeout,
                         ImportSetFilter::Wanted wanted)
    : store_(store),
      host_timeout_(host_timeout),
      follow_(request.follow()),
      check_indexes_(request.check_indexes()),
      filter_(store, std::move(wanted)),
      left_(request.limit() > 0 ? request.limit() : INT64_MAX) {}

absl::StatusOr<std::unique_ptr<AuditSearch>> AuditSearch::Start(
    Store& store, const v1::SearchRequest& request,
    absl::Duration host_timeout) {
  if (request.follow() && (request.newest_first() || request.limit() != 0)) {
    return Invalid(
        "a search that follows the log has no limit, and runs forwards");
  }
  const v1::SearchRequest::Filter& filter = request.filter();
  ASSIGN_OR_RETURN(ImportSetFilter::Wanted wanted, ParseWanted(filter, store));
  std::unique_ptr<AuditSearch> search(
      new AuditSearch(store, request, host_timeout, std::move(wanted)));
  ASSIGN_OR_RETURN(const AuditExtent extent, store.audit_log().Extent());
  RecordQuery& query = search->query_;
  query = {.last = extent.head.sequence,
           .newest_first = request.newest_first(),
           .host = std::string(Trim(filter.host())),
           .identity = std::string(Trim(filter.identity())),
           .user = std::string(Trim(filter.user())),
           .kind = absl::AsciiStrToLower(Trim(filter.kind()))};
  if (!query.kind.empty()) RETURN_IF_ERROR(CheckAuditKind(query.kind));
  if (filter.has_until()) query.until = FromProto(filter.until());
  if (filter.has_since()) {
    query.since = FromProto(filter.since());
    ASSIGN_OR_RETURN(query.first,
                     store.audit_log().FirstReceivedSince(query.since));
  }
  if (const int64_t after = std::min(request.after(), INT64_MAX - 1);
      after > 0) {
    if (query.newest_first) query.last = std::min(query.last, after - 1);
    if (!query.newest_first) query.first = std::max(query.first, after + 1);
  }
  return search;
}

absl::Status AuditSearch::ConsiderMerging() {
  if (filter_.takes_all() || waste_ < tolerated_waste_) return absl::OkStatus();
  // Setting up may cost about as much as has been wasted so far.
  const int64_t affordable = kFewImportSets + waste_;
  tolerated_waste_ = 2 * affordable;
  AuditLog& log = store_.audit_log();
  const ImportSetFilter::Wanted& wanted = filter_.wanted();
  ASSIGN_OR_RETURN(const auto leads, log.Leads(query_, wanted.module,
                                               wanted.release, affordable));
  if (leads) merge_.emplace(log, filter_, query_, *leads);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<StoredRecord>> AuditSearch::NextRecord() {
  if (!merge_ && ahead_.empty()) RETURN_IF_ERROR(ConsiderMerging());
  if (merge_) {
    ASSIGN_OR_RETURN(std::optional<StoredRecord> next, merge_->Next());
    if (next) return next;
    // What the log has gained since is read in order.
    query_.first = merge_->last() + 1;
    merge_.reset();
    tolerated_waste_ = INT64_MAX;
  }
  if (ahead_.empty()) {
    const int64_t size = std::min(kPageSize, std::max(left_, waste_));
    ASSIGN_OR_RETURN(ahead_, store_.audit_log().Read(query_, size));
    std::ranges::reverse(ahead_);
  }
  if (ahead_.empty()) {
    query_.first = query_.last + 1;
    return std::nullopt;
  }
  StoredRecord next = std::move(ahead_.back());
  ahead_.pop_back();
  return next;
}

absl::Status AuditSearch::AddSet(const Digest& digest,
                                 v1::SearchResponse& page) {
  v1::ModuleSet& set = *page.add_sets();
  set.set_digest(std::string(digest.bytes()));
  ASSIGN_OR_RETURN(*set.mutable_compressed(),
                   store_.audit_log().PackedSet(digest));
  if (!check_indexes_ || !checked_sets_.insert(digest).second)
    return absl::OkStatus();
  return Annotate(store_.audit_log().CheckSetIsIndexed(digest),
                  "the audit log has been altered");
}

absl::StatusOr<v1::SearchResponse> AuditSearch::NextPage() {
  constexpr size_t kMaxSetBytes = 2 << 20;
  if (follow_) {
    ASSIGN_OR_RETURN(const AuditExtent extent, store_.audit_log().Extent());
    query_.last = extent.head.sequence;
  }
  v1::SearchResponse page;
  absl::flat_hash_set<Digest> sets;
  size_t set_bytes = 0;
  // A page is sent when it is full, or has taken long enough to be waited for.
  for (int64_t read = 0;
       left_ > 0 && query_.first <= query_.last && set_bytes <= kMaxSetBytes &&
       (read < kPageSize || page.entries().empty());
       ++read) {
    ASSIGN_OR_RETURN(const std::optional<StoredRecord> stored, NextRecord());
    if (!stored) break;
    const AuditRecord& record = stored->record;
    if (query_.newest_first) query_.last = record.sequence - 1;
    if (!query_.newest_first) query_.first = record.sequence + 1;
    RETURN_IF_ERROR(CheckSound(*stored));
    ASSIGN_OR_RETURN(const bool taken, filter_.Takes(*stored));
    waste_ = std::max<int64_t>(0, waste_ + (taken ? -kMergeCost : 1));
    if (!taken) continue;
    --left_;
    v1::SearchResponse::Entry& entry = *page.add_entries();
    *entry.mutable_record() = ToProto(record);
    entry.set_hash(std::string(stored->hash.bytes()));
    entry.set_state(StateOf(*stored, host_timeout_));
    if (record.modules && sets.insert(*record.modules).second) {
      RETURN_IF_ERROR(AddSet(*record.modules, page));
      set_bytes += page.sets().rbegin()->compressed().size();
    }
  }
  return page;
}

}  // namespace modcast
