#include "client/remote/tries.h"

#include <algorithm>
#include <utility>

#include "proto/transport.h"

namespace modcast {
namespace {

Ending EndingOf(std::shared_ptr<Connection> connection,
                const grpc::ClientContext& context, Attempt attempt) {
  std::optional<Outage> outage =
      AsOutage(attempt.status, connection->channel->GetState(false) !=
                                   GRPC_CHANNEL_TRANSIENT_FAILURE);
  std::string yanked;
  if (attempt.status.error_code() == grpc::PERMISSION_DENIED) {
    for (const auto& [name, value] : context.GetServerTrailingMetadata()) {
      if (name == kYankedTrailer) yanked.assign(value.data(), value.size());
    }
  }
  return {std::move(connection), std::move(attempt), std::move(outage), yanked};
}

}  // namespace

Ending StreamTries::Run(const std::shared_ptr<Connection>& connection,
                        absl::Time /*deadline*/, absl::Time /*until*/) {
  grpc::ClientContext context;
  return EndingOf(connection, context, attempt_(*connection, context));
}

UnaryTries::~UnaryTries() {
  for (Runner& runner : running_) runner.context.TryCancel();
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) {
  }
}

Ending UnaryTries::Run(const std::shared_ptr<Connection>& connection,
                       absl::Time deadline, absl::Time until) {
  Runner& runner = running_.emplace_back();
  runner.connection = connection;
  runner.context.set_deadline(absl::ToChronoTime(deadline));
  runner.take = start_(*connection, runner.context, queue_, runner.status);
  // An earlier try that fails matters only if it was on the same connection.
  while (std::optional<Ending> ending = Next(until)) {
    if (!ending->outage || ending->connection == connection)
      return *std::move(ending);
  }
  const grpc::Status silence(grpc::DEADLINE_EXCEEDED, "");
  return {connection, {silence}, AsOutage(silence, /*connected=*/true)};
}

std::optional<Ending> UnaryTries::AwaitAnswer(absl::Time until) {
  std::optional<Ending> ending;
  do {
    ending = Next(until);
  } while (ending && ending->outage);
  return ending;
}

std::optional<Ending> UnaryTries::Next(absl::Time until) {
  void* tag = nullptr;
  bool ok = false;
  if (running_.empty() ||
      queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(until)) !=
          grpc::CompletionQueue::GOT_EVENT) {
    return std::nullopt;
  }
  const auto runner = std::ranges::find_if(
      running_, [&](const Runner& each) { return &each.status == tag; });
  if (runner->status.ok()) runner->take();
  Ending ending =
      EndingOf(runner->connection, runner->context, {runner->status});
  running_.erase(runner);
  return ending;
}

}  // namespace modcast
