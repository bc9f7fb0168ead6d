#ifndef MODCAST_SERVER_AUDIT_FOOTPRINT_FILTER_H_
#define MODCAST_SERVER_AUDIT_FOOTPRINT_FILTER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "release/patterns.h"
#include "server/store/store.h"

namespace modcast {

// The part of a search that is about what a record's release and modules are.
class FootprintFilter {
 public:
  struct Wanted {
    std::string module;  // A name or a glob; "" for any.
    std::optional<DistributionPattern> distribution;
    std::optional<Digest> digest;
    std::optional<Digest> release;
  };

  FootprintFilter(Store& store, Wanted wanted)
      : store_(store), wanted_(std::move(wanted)) {}

  bool takes_all() const {
    return wanted_.module.empty() && !wanted_.distribution && !wanted_.digest &&
           !wanted_.release;
  }

  // Examines the footprints that the log has gained, up to `sequence`.
  absl::Status CatchUp(int64_t sequence);

  // The footprints that can match, in order.
  const std::vector<int64_t>& candidates() const { return candidates_; }
  bool Takes(const StoredRecord& stored) const;

 private:
  enum class Match : uint8_t {
    kNone,
    // The set has the file's distribution, but not its module. That is enough
    // for a fetch or a move, which are of whole distributions.
    kWholeDistribution,
    kExact,
  };

  absl::StatusOr<Match> Examine(const Footprint& footprint);
  absl::StatusOr<Match> MatchDigest(const Release& release,
                                    const ModuleSet& set);
  // Whether `set` names something of `distribution`.
  absl::StatusOr<bool> Touches(const Distribution& distribution,
                               const ModuleSet& set);

  Store& store_;
  const Wanted wanted_;
  int64_t examined_ = 0;
  absl::flat_hash_set<Digest> holders_;  // Of the wanted digest.
  std::vector<int64_t> candidates_;
  absl::flat_hash_map<int64_t, Match> matches_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_FOOTPRINT_FILTER_H_
