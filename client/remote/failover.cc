#include "client/remote/failover.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "client/remote/retry_schedule.h"
#include "release/move.h"

namespace modcast {
namespace {

absl::Status Translate(const grpc::Status& status, const Access& access) {
  if (status.error_code() == grpc::UNAUTHENTICATED) {
    return Unauthenticated("the server at ", access.Describe(),
                           " refused: ", status.error_message(),
                           "; check MODCAST_TOKEN or MODCAST_TOKEN_FILE");
  }
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

}  // namespace

absl::Status Failover::Call(const Persistence& persistence, Tries& tries) {
  const absl::Time deadline = absl::Now() + persistence.timeout;
  const size_t addresses = access_.servers.size();
  RetrySchedule schedule(addresses, persistence.patience, absl::Now());
  bool in_doubt = false;
  const auto with_doubt = [&](absl::Status status) {
    if (status.ok() || !in_doubt || persistence.doubt.empty()) return status;
    return absl::Status(
        status.code(), absl::StrCat(status.message(), "; ", persistence.doubt));
  };
  const auto accept = [&](const Ending& answer) {
    NoteAnswer(*answer.connection);
    const absl::Status status =
        with_doubt(Translate(answer.attempt.status, access_));
    const absl::StatusOr<Digest> yanked = Digest::FromHex(answer.yanked);
    return yanked.ok() ? WithYankedRelease(status, *yanked) : status;
  };
  while (true) {
    const std::shared_ptr<Connection> connection = Current();
    const bool is_new = !connection->has_answered;
    const absl::Time now = absl::Now();
    Ending ending = tries.Run(connection, deadline,
                              now + (deadline - now) / schedule.Shares(is_new));
    if (!ending.outage) {
      if (ending.connection != connection) Restore(ending.connection);
      return accept(ending);
    }
    in_doubt |= ending.outage->kind != Outage::Kind::kAbsent;
    const Headway headway = ending.attempt.headway;
    if (headway != Headway::kNone) {
      schedule = RetrySchedule(addresses, persistence.patience, absl::Now());
    }
    const absl::Time outage_start = NoteFailure(connection);
    const std::optional<absl::Duration> pause =
        schedule.Fail(connection->address, is_new && headway == Headway::kNone,
                      *std::move(ending.outage), outage_start, absl::Now());
    const absl::Time next_try = pause && headway != Headway::kFinal
                                    ? std::min(absl::Now() + *pause, deadline)
                                    : deadline;
    if (const std::optional<Ending> late = tries.AwaitAnswer(next_try)) {
      Restore(late->connection);
      return accept(*late);
    }
    if (next_try == deadline) {
      return with_doubt(Unavailable("cannot reach the server at ",
                                    access_.Describe(), " (",
                                    schedule.Reasons(), ")"));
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
