#ifndef MODCAST_SERVER_AUDIT_IMPORT_SET_FILTER_H_
#define MODCAST_SERVER_AUDIT_IMPORT_SET_FILTER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "release/patterns.h"
#include "server/store/store.h"

namespace modcast {

// The part of a search that is about what a record's release and modules are.
class ImportSetFilter {
 public:
  struct Wanted {
    std::string module;  // A name or a glob; "" for any.
    std::optional<DistributionPattern> distribution;
    std::optional<Digest> digest;
    std::optional<Digest> release;
  };

  ImportSetFilter(Store& store, Wanted wanted)
      : store_(store), wanted_(std::move(wanted)) {}

  bool takes_all() const {
    return wanted_.module.empty() && !wanted_.distribution && !wanted_.digest &&
           !wanted_.release;
  }

  const Wanted& wanted() const { return wanted_; }

  // Whether any record with this import set could be taken.
  absl::StatusOr<bool> MayTake(const ImportSet& import_set);
  absl::StatusOr<bool> Takes(const StoredRecord& stored);

 private:
  enum class Match : uint8_t {
    kNone,
    // The set has the file's distribution, but not its module. That is enough
    // for a fetch or a move, which are of whole distributions.
    kWholeDistribution,
    kExact,
  };

  // Examines each import set only once.
  absl::StatusOr<Match> MatchOf(const ImportSet& import_set);
  absl::StatusOr<Match> Examine(const ImportSet& import_set);
  // Null if this server does not have it: a host may tell of any release.
  absl::StatusOr<ReleasePtr> FindRelease(const Digest& id);
  absl::StatusOr<Match> MatchDigest(const Release& release,
                                    const ModuleSet& set);
  // Whether `set` names something of `distribution`.
  absl::StatusOr<bool> Touches(const Distribution& distribution,
                               const ModuleSet& set);

  Store& store_;
  const Wanted wanted_;
  absl::flat_hash_set<Digest> holders_;           // Of the wanted digest.
  absl::flat_hash_set<Digest> present_;           // Releases that were found.
  absl::flat_hash_map<Digest, bool> has_module_;  // By set.
  absl::flat_hash_map<int64_t, Match> matches_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_IMPORT_SET_FILTER_H_
