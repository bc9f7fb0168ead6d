#include "server/listen/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "server/log/log.h"

namespace modcast {
namespace {

// As gRPC sets it on sockets of its own: data that the peer does not take for
// this long ends the connection.
constexpr int kTcpTimeoutMs = 20'000;

// Raises the limit on open files as far as it goes, and returns it.
int RaiseFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return getdtablesize();
}

}  // namespace

absl::Status Acceptor::Start(std::function<void(int)> adopt) {
  descriptors_ = RaiseFileLimit();
  RETURN_IF_ERROR(listener_.sockets.Listen());
  thread_ = std::thread([this, adopt = std::move(adopt)] {
    const std::vector<File>& files = listener_.sockets.files();
    std::vector<pollfd> waits;
    waits.reserve(files.size());
    for (const File& file : files) waits.push_back({file.fd(), POLLIN});
    while (!stopping_) {
      for (const File& file : files) Accept(file, adopt);
      poll(waits.data(), waits.size(), -1);
    }
  });
  return absl::OkStatus();
}

void Acceptor::Stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  for (const File& file : listener_.sockets.files())
    shutdown(file.fd(), SHUT_RDWR);
  thread_.join();
}

void Acceptor::Accept(const File& listening,
                      const std::function<void(int)>& adopt) {
  sockaddr_in6 storage{};
  auto& address = reinterpret_cast<sockaddr&>(storage);
  socklen_t size = sizeof storage;
  const int socket =
      accept4(listening.fd(), &address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) {
    if (errno == EMFILE || errno == ENFILE)
      absl::SleepFor(absl::Milliseconds(10));
    return;
  }
  // A new descriptor has the lowest free number, so all below it are in use.
  // One of the reserve is lent if a stranger makes way.
  const int reserve = std::min(kReservedDescriptors, descriptors_ / 2);
  if (socket >= descriptors_ - reserve &&
      (!strangers_.EndOldest() || socket >= descriptors_ - reserve / 2)) {
    close(socket);
    if (absl::Now() > last_complaint_ + absl::Minutes(1)) {
      last_complaint_ = absl::Now();
      LogError("refusing connections; raise the limit on open files",
               {{"limit", absl::StrCat(descriptors_)}});
    }
    return;
  }
  SetSocketOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  SetSocketOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, kTcpTimeoutMs);
  const std::string peer =
      HostPort{IpAddress::Of(address)->ToString(), PortOf(address)}.ToString();
  // A proxy's connection is shared by callers with and without tokens.
  if (!listener_.proxies.Contains(peer))
    strangers_.Set(peer, socket, kGreetingTimeout);
  adopt(socket);
}

}  // namespace modcast
