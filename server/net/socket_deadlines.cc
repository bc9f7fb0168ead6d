#include "server/net/socket_deadlines.h"

#include <sys/socket.h>

#include "absl/time/clock.h"
#include "base/file.h"
#include "server/net/server_sockets.h"

namespace modcast {
namespace {

// The kernel never gives two sockets the same one. 0 for what is no socket.
uint64_t CookieOf(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size);
  return cookie;
}

}  // namespace

void SocketDeadlines::Set(const std::string& name, int socket,
                          absl::Duration time) {
  const Item item{name, socket, CookieOf(socket), absl::Now() + time};
  const absl::MutexLock lock(&mu_);
  const auto [it, added] = positions_.try_emplace(name);
  if (!added) items_.erase(it->second);
  it->second = items_.insert(items_.end(), item);
  if (items_.size() > capacity_) End(items_.begin());
}

void SocketDeadlines::Clear(const std::string& name) {
  const absl::MutexLock lock(&mu_);
  if (const auto found = positions_.extract(name)) items_.erase(found.mapped());
}

void SocketDeadlines::EndOverdue() {
  const absl::Time now = absl::Now();
  const absl::MutexLock lock(&mu_);
  for (auto next = items_.begin(); next != items_.end();) {
    const Position item = next++;
    if (item->deadline <= now) End(item);
  }
}

bool SocketDeadlines::EndOldest() {
  const absl::MutexLock lock(&mu_);
  while (!items_.empty()) {
    if (End(items_.begin())) return true;
  }
  return false;
}

bool SocketDeadlines::End(Position item) {
  const auto is_ours = [&](int socket) {
    return item->cookie != 0 && CookieOf(socket) == item->cookie;
  };
  // Unlike the original, a copy cannot change between the check and the use.
  // But closing a copy of a database's file would drop its locks: check first.
  const File copy(
      is_ours(item->socket) ? fcntl(item->socket, F_DUPFD_CLOEXEC, 0) : -1,
      "a socket");
  const bool open = is_ours(copy.fd());
  if (open) AbortConnection(copy.fd());
  positions_.erase(item->name);
  items_.erase(item);
  return open;
}

}  // namespace modcast
