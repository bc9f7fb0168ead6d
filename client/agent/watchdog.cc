#include "client/agent/watchdog.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/time/clock.h"
#include "client/launch/agent_client.h"
#include "client/launch/installation.h"
#include "client/protocol/socket.h"

namespace modcast {
namespace {

constexpr int kWatchdogSocketFd = 3;
constexpr int kDismissalFd = 4;
// It names the reporter. A message with no "op" withdraws that one's "connect".
constexpr char kReporterField[] = "logs";

bool HasHungUp(const File& socket) {
  pollfd state{.fd = socket.fd()};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

void Watchdog::Note(const Sender& sender, const Reporter& reporter) {
  const Message connect =
      EncodeRequest(ConnectRequest::kOp,
                    {sender.cwd, sender.env, sender.target, sender.python})
          .Add(kReporterField, reporter.logs().native());
  const absl::MutexLock lock(&mu_);
  Entry& entry = entries_[&reporter];
  // A Python's is best: it also says what to fetch when the channel moves.
  if (entry.connect.empty() || sender.target.ok()) {
    entry.connect = connect.Encode();
  }
  entry.noted = absl::Now();
}

absl::Status Watchdog::Start() {
  Dismiss();
  File dismissal(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "the watchdog");
  std::array<int, 2> ends{};
  if (!dismissal.is_open() ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FileError("start", "the watchdog");
  }
  File ours(ends[0], "the watchdog");
  const File theirs(ends[1], "the agent");
  static_assert(kWatchdogSocketFd == 3 && kDismissalFd == 4);
  RETURN_IF_ERROR(StartDetached(
      {"modcast", kServeAsWatchdog, cache_, absl::FormatDuration(idle_time_)},
      {STDERR_FILENO, theirs.fd(), dismissal.fd()}));
  socket_ = std::move(ours);
  dismissal_ = std::move(dismissal);
  return absl::OkStatus();
}

void Watchdog::SendChanges() {
  if (unsent_.empty()) {
    for (auto& [reporter, entry] : entries_) {
      const std::string due = entry.wanted ? entry.connect : "";
      if (std::exchange(entry.held, due) == due) continue;
      unsent_ += entry.wanted
                     ? due
                     : Message()
                           .Add(kReporterField, reporter->logs().native())
                           .Encode();
    }
  }
  if (unsent_.empty()) return;
  // A watchdog that has been stopped must not hold up the agent.
  const ssize_t sent = send(socket_.fd(), unsent_.data(), unsent_.size(),
                            MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
}

void Watchdog::Update() {
  // Far longer than a reporter takes to see a new process's log.
  constexpr absl::Duration kMemory = absl::Minutes(1);
  const absl::MutexLock lock(&mu_);
  if (retired_) return;
  bool wanted = false;
  for (auto& [reporter, entry] : entries_) {
    entry.wanted = reporter->has_processes();
    wanted |= entry.wanted;
  }
  if (!wanted) {
    Dismiss();
  } else if ((socket_.is_open() && !HasHungUp(socket_)) || Start().ok()) {
    SendChanges();
  }
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    return !entry.wanted && entry.held.empty() &&
           absl::Now() - entry.noted > kMemory;
  });
}

void Watchdog::Retire() {
  const absl::MutexLock lock(&mu_);
  retired_ = true;
  Dismiss();
}

void Watchdog::Dismiss() {
  if (!socket_.is_open()) return;
  eventfd_write(dismissal_.fd(), 1);
  dismissal_ = File();
  socket_ = File();
  unsent_.clear();
  for (auto& [reporter, entry] : entries_) entry.held.clear();
}

void ServeAsWatchdog(const fs::path& cache, absl::Duration idle_time) {
  std::map<std::string, Message> connects;
  Receive(File(kWatchdogSocketFd, "the agent"), [&](const Message& message) {
    if (message.Has("op")) {
      connects[message.Get(kReporterField)] = message;
    } else {
      connects.erase(message.Get(kReporterField));
    }
    return true;
  }).IgnoreError();
  if (eventfd_t count = 0; eventfd_read(kDismissalFd, &count) == 0) _exit(0);
  const AgentClient agent(cache, idle_time);
  for (const auto& [reporter, request] : connects) {
    agent.Call(request).IgnoreError();
  }
  _exit(0);
}

}  // namespace modcast
