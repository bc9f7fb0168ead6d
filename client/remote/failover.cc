#include "client/remote/failover.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/remote/outage.h"

namespace modcast {
namespace {

absl::Status Translate(const grpc::Status& status, const Access& access) {
  if (status.error_code() == grpc::UNAUTHENTICATED) {
    return absl::UnauthenticatedError(absl::StrCat(
        "the server at ", access.Describe(), " refused: ",
        status.error_message(), "; check MODCAST_TOKEN or MODCAST_TOKEN_FILE"));
  }
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

// The tries of one call since it last made progress. They come in rounds of one
// for each address, with a pause after each round.
class Rounds {
 public:
  Rounds(size_t addresses, absl::Duration patience)
      : outages_(addresses), tries_left_(addresses), patience_(patience) {}

  // Among how many tries the time that is left is to be shared. The next try
  // starts when this one has had its share.
  int64_t Shares(bool is_new) const {
    return static_cast<int64_t>(tries_left_) + IsFree(is_new);
  }

  // Returns the pause before the next try, or nothing if there is to be none.
  std::optional<absl::Duration> Fail(size_t address, bool is_new, Outage outage,
                                     absl::Time outage_start) {
    // A balancer of connections may hand a few more to a server that has died.
    constexpr absl::Duration kPatienceWithAbsence = absl::Milliseconds(50);
    constexpr absl::Duration kLongestPause = absl::Seconds(1);
    if (outage.kind != Outage::Kind::kAbsent) last_contact_ = absl::Now();
    // The last try may have had little time, and then says less.
    if (!outages_[address] || outage.kind != Outage::Kind::kSilent) {
      outages_[address] = std::move(outage);
    }
    const bool free = IsFree(is_new);
    outage_start_ = std::min(outage_start_, outage_start);
    if (free || --tries_left_ > 0) return absl::ZeroDuration();

    const absl::Time limit = AllAbsent()
                                 ? std::min(last_contact_, outage_start_) +
                                       std::min(patience_, kPatienceWithAbsence)
                                 : outage_start_ + patience_;
    if (absl::Now() >= limit) return std::nullopt;
    tries_left_ = outages_.size();
    pause_ = std::min(2 * pause_, kLongestPause);
    // Hosts that lost a server together must not all come back together.
    absl::InsecureBitGen random;
    return pause_ * absl::Uniform(random, 0.5, 1.0);
  }

  // What was wrong at the addresses, each thing once.
  std::string Reasons() const {
    std::vector<absl::string_view> reasons;
    for (const std::optional<Outage>& outage : outages_) {
      if (outage && std::ranges::count(reasons, outage->reason) == 0) {
        reasons.emplace_back(outage->reason);
      }
    }
    return absl::StrJoin(reasons, "; ");
  }

 private:
  // An old connection may have died in silence, which says nothing of its
  // address. So a first try on one is not counted.
  bool IsFree(bool is_new) const {
    return !is_new && outage_start_ == absl::InfiniteFuture();
  }

  bool AllAbsent() const {
    return std::ranges::all_of(outages_, [](const auto& outage) {
      return outage && outage->kind == Outage::Kind::kAbsent;
    });
  }

  std::vector<std::optional<Outage>> outages_;  // The last at each address.
  size_t tries_left_;                           // In this round.
  absl::Duration patience_;
  absl::Time last_contact_ = absl::Now();  // Or the start of the call.
  absl::Time outage_start_ = absl::InfiniteFuture();
  absl::Duration pause_ = absl::Milliseconds(20);
};

}  // namespace

absl::Status Failover::Call(const Persistence& persistence, Tries& tries) {
  const absl::Time deadline = absl::Now() + persistence.timeout;
  const size_t addresses = access_.servers.size();
  Rounds rounds(addresses, persistence.patience);
  bool in_doubt = false;
  const auto with_doubt = [&](absl::Status status) {
    if (status.ok() || !in_doubt || persistence.doubt.empty()) return status;
    return absl::Status(
        status.code(), absl::StrCat(status.message(), "; ", persistence.doubt));
  };
  const auto accept = [&](const Ending& answer) {
    NoteAnswer(*answer.connection);
    return with_doubt(Translate(answer.attempt.status, access_));
  };
  while (true) {
    const std::shared_ptr<Connection> connection = Current();
    const bool is_new = !connection->has_answered;
    const absl::Time now = absl::Now();
    Ending ending = tries.Run(connection, deadline,
                              now + (deadline - now) / rounds.Shares(is_new));
    if (!ending.outage) {
      if (ending.connection != connection) Restore(ending.connection);
      return accept(ending);
    }
    in_doubt |= ending.outage->kind != Outage::Kind::kAbsent;
    const Headway headway = ending.attempt.headway;
    if (headway != Headway::kNone) {
      rounds = Rounds(addresses, persistence.patience);
    }
    const std::optional<absl::Duration> pause =
        rounds.Fail(connection->address, is_new && headway == Headway::kNone,
                    *std::move(ending.outage), NoteFailure(connection));
    const absl::Time next_try = pause && headway != Headway::kFinal
                                    ? std::min(absl::Now() + *pause, deadline)
                                    : deadline;
    if (const std::optional<Ending> late = tries.AwaitAnswer(next_try)) {
      Restore(late->connection);
      return accept(*late);
    }
    if (next_try == deadline) {
      return with_doubt(absl::UnavailableError(
          absl::StrCat("cannot reach the server at ", access_.Describe(), " (",
                       rounds.Reasons(), ")")));
    }
    absl::SleepFor(next_try - absl::Now());
  }
}

void Failover::NoteAnswer(Connection& connection) {
  connection.has_answered = true;
  const absl::MutexLock lock(&mu_);
  last_failure_ = absl::InfinitePast();
}

std::shared_ptr<Connection> Failover::Current() {
  const absl::MutexLock lock(&mu_);
  if (!connection_) connection_ = NewConnection(access_, next_address_);
  return connection_;
}

void Failover::Restore(std::shared_ptr<Connection> connection) {
  const absl::MutexLock lock(&mu_);
  connection_.swap(connection);
}

absl::Time Failover::NoteFailure(const std::shared_ptr<Connection>& failed) {
  // After so long with no call, this may well be another outage.
  constexpr absl::Duration kMemory = absl::Seconds(30);
  const absl::MutexLock lock(&mu_);
  if (connection_ == failed) {
    connection_ = nullptr;
    next_address_ = (failed->address + 1) % access_.servers.size();
  }
  const absl::Time now = absl::Now();
  if (now - std::exchange(last_failure_, now) > kMemory) first_failure_ = now;
  return first_failure_;
}

}  // namespace modcast
