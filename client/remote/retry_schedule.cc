#include "client/remote/retry_schedule.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

namespace modcast {

std::optional<absl::Duration> RetrySchedule::Fail(size_t address, bool is_new,
                                                  Outage outage,
                                                  absl::Time outage_start,
                                                  absl::Time now) {
  // A balancer of connections may hand a few more to a server that has died.
  constexpr absl::Duration kPatienceWithAbsence = absl::Milliseconds(50);
  if (outage.kind != Outage::Kind::kAbsent) last_contact_ = now;
  // The last try may have had little time, and then says less.
  if (!outages_[address] || outage.kind != Outage::Kind::kSilent) {
    outages_[address] = std::move(outage);
  }
  const bool free = IsFree(is_new);
  outage_start_ = std::min(outage_start_, outage_start);
  if (free || --tries_left_ > 0) return absl::ZeroDuration();
  const bool all_absent = std::ranges::all_of(outages_, [](const auto& each) {
    return each && each->kind == Outage::Kind::kAbsent;
  });
  const absl::Time limit = all_absent
                               ? std::min(last_contact_, outage_start_) +
                                     std::min(patience_, kPatienceWithAbsence)
                               : outage_start_ + patience_;
  if (now >= limit) return std::nullopt;
  tries_left_ = outages_.size();
  return backoff_.Next();
}

std::string RetrySchedule::Reasons() const {
  std::vector<absl::string_view> reasons;
  for (const std::optional<Outage>& outage : outages_) {
    if (outage && std::ranges::count(reasons, outage->reason) == 0) {
      reasons.emplace_back(outage->reason);
    }
  }
  return absl::StrJoin(reasons, "; ");
}

}  // namespace modcast
