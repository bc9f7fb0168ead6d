#include "client/agent/standby.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "client/agent/agent_client.h"
#include "client/agent/detached.h"
#include "client/agent/socket.h"

namespace modcast {
namespace {

constexpr int kStandbySocketFd = 3;
// This field of a reply names a directory in the sender's scope.
constexpr char kScopeField[] = "logs";

bool HasHungUp(const File& socket) {
  pollfd state{.fd = socket.fd()};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

void Standby::Note(const Message& request, const Message& reply) {
  if (request.Get("op") != "attach" || !reply.Has(kScopeField)) return;
  const absl::MutexLock lock(&mu_);
  by_scope_[reply.Get(kScopeField)] = {request};
}

absl::Status Standby::Start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FileError("start", "the standby");
  }
  socket_ = File(ends[0], "the standby");
  const File theirs(ends[1], "the agent");
  // A standby that has been stopped must not hold up the agent.
  fcntl(socket_.fd(), F_SETFL, O_NONBLOCK);
  for (auto& [scope, attachment] : by_scope_) attachment.told = false;
  return StartDetached(
      {"modcast", kServeAsStandby, cache_, absl::FormatDuration(idle_time_)},
      {STDERR_FILENO, theirs.fd()});
}

void Standby::Keep() {
  const absl::MutexLock lock(&mu_);
  if (retired_ || by_scope_.empty()) return;
  if ((!socket_.is_open() || HasHungUp(socket_)) && !Start().ok()) return;
  for (auto& [scope, attachment] : by_scope_) {
    if (std::exchange(attachment.told, true)) continue;
    Message request = attachment.request;
    if (!Send(socket_, request.Add(kScopeField, scope)).ok()) {
      socket_ = File();  // The next call starts another.
      return;
    }
  }
}

void Standby::Dismiss(bool for_good) {
  const absl::MutexLock lock(&mu_);
  retired_ |= for_good;
  if (!socket_.is_open()) return;
  Send(socket_, Message().Add("op", "stop")).IgnoreError();
  socket_ = File();
}

void ServeAsStandby(const fs::path& cache, absl::Duration idle_time) {
  std::map<std::string, Message> by_scope;
  const absl::Status dismissed =
      Receive(File(kStandbySocketFd, "the agent"), [&](const Message& request) {
        by_scope[request.Get(kScopeField)] = request;
        return request.Get("op") != "stop";
      });
  if (dismissed.ok()) _exit(0);
  const AgentClient agent(cache, idle_time);
  for (const auto& [scope, request] : by_scope) {
    agent.Call(request).IgnoreError();
  }
  _exit(0);
}

}  // namespace modcast
