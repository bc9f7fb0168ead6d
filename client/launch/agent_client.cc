#include "client/launch/agent_client.h"

#include <string>

#include "absl/time/clock.h"
#include "base/backoff.h"
#include "client/launch/installation.h"
#include "client/protocol/socket.h"

namespace modcast {
namespace {

absl::StatusOr<Message> Exchange(const File& socket, const Message& request,
                                 const AgentClient::Progress& progress) {
  RETURN_IF_ERROR(Send(socket, request));
  Message reply;
  RETURN_IF_ERROR(Receive(socket, [&](Message message) {
    reply = std::move(message);
    const auto step = ReadFields<FetchProgress>(reply);
    if (progress && step.ok()) progress(step->done, step->total);
    return step.ok();
  }));
  if (reply.Get("protocol") != Message::kProtocol) {
    return FailedPrecondition("the running agent speaks protocol ",
                              reply.Get("protocol"),
                              " and this modcast speaks ", Message::kProtocol,
                              "; run 'modcast agent stop'");
  }
  RETURN_IF_ERROR(reply.status());
  return reply;
}

}  // namespace

absl::StatusOr<bool> AgentClient::StartIfAbsent() const {
  ASSIGN_OR_RETURN(const File lock,
                   File::Open(cache_ / kAgentLock, O_RDWR | O_CREAT, 0600));
  ASSIGN_OR_RETURN(const bool locked, lock.TryLock());
  if (!locked) return false;
  // The socket exists before the agent does, so clients need not poll for it.
  ASSIGN_OR_RETURN(const File listener, ListenAsAgent(cache_));
  ASSIGN_OR_RETURN(
      const File log,
      File::Open(cache_ / kAgentLog, O_WRONLY | O_CREAT | O_APPEND, 0600));
  static_assert(kAgentLockFd == 3 && kAgentListenerFd == 4);
  RETURN_IF_ERROR(StartDetached(
      {"modcast", kServeAsAgent, cache_, absl::FormatDuration(idle_time_)},
      {log.fd(), lock.fd(), listener.fd()}));
  return true;
}

absl::StatusOr<File> AgentClient::Connect() const {
  const absl::Time deadline = absl::Now() + absl::Seconds(10);
  bool has_started = false;
  Backoff backoff(absl::Microseconds(250), absl::Milliseconds(50));
  while (absl::Now() < deadline) {
    absl::StatusOr<File> socket = ConnectToAgent(cache_);
    if (!absl::IsNotFound(socket.status())) return socket;
    ASSIGN_OR_RETURN(const bool started, StartIfAbsent());
    // Another is starting or stopping, or those that this starts die at once.
    if (!started || std::exchange(has_started, true))
      absl::SleepFor(backoff.Next());
  }
  return Unavailable("the agent does not start; see ",
                     (cache_ / kAgentLog).string());
}

absl::StatusOr<Message> AgentClient::Call(const Message& request,
                                          const Progress& progress) const {
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    ASSIGN_OR_RETURN(const File socket, Connect());
    absl::StatusOr<Message> reply = Exchange(socket, request, progress);
    if (!absl::IsAborted(reply.status())) return reply;
  }
  return Unavailable("the agent keeps exiting; see ",
                     (cache_ / kAgentLog).string());
}

absl::StatusOr<std::optional<StatusReply>> AgentClient::Status() const {
  const absl::StatusOr<File> socket = ConnectToAgent(cache_);
  if (absl::IsNotFound(socket.status())) return std::nullopt;
  RETURN_IF_ERROR(socket.status());
  absl::StatusOr<Message> reply =
      Exchange(*socket, Message().Add("op", kStatusOp), nullptr);
  if (absl::IsAborted(reply.status())) return std::nullopt;
  RETURN_IF_ERROR(reply.status());
  return ReadFields<StatusReply>(*reply);
}

absl::StatusOr<bool> AgentClient::Stop(const Sender& sender) const {
  const absl::StatusOr<File> socket = ConnectToAgent(cache_);
  if (absl::IsNotFound(socket.status())) return false;
  RETURN_IF_ERROR(socket.status());
  // There is no reply: the connection closes when the agent exits.
  absl::Status status = Send(*socket, EncodeRequest(kStopOp, sender));
  if (status.ok())
    status = Receive(*socket, [](const Message&) { return true; });
  if (absl::IsAborted(status)) return true;
  return status;
}

}  // namespace modcast
