#include "server/net/server_sockets.h"

#include <netdb.h>
#include <netinet/in.h>

#include <set>
#include <string>
#include <utility>

#include "server/net/ip_address.h"
#include "server/net/owned.h"

namespace modcast {

int PortOf(const sockaddr& address) {
  return ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port);
}

void AbortConnection(int socket) {
  const linger none{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
  shutdown(socket, SHUT_RDWR);
}

void SetSocketOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

absl::StatusOr<ServerSockets> ServerSockets::Bind(HostPort address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), nullptr, &hints, &first)) {
    return Invalid("cannot listen on ", address.ToString(), ": ",
                   gai_strerror(error));
  }
  const Owned<addrinfo, freeaddrinfo> found(first);
  ServerSockets sockets;
  absl::Status failure;
  std::set<std::string> seen;
  for (addrinfo* it = first; it != nullptr; it = it->ai_next) {
    if (!seen.insert(IpAddress::Of(*it->ai_addr)->ToString()).second) continue;
    File file(
        socket(it->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
        "a socket");
    SetSocketOption(file.fd(), SOL_SOCKET, SO_REUSEADDR, 1);
    if (it->ai_family == AF_INET6)
      SetSocketOption(file.fd(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
    reinterpret_cast<sockaddr_in*>(it->ai_addr)->sin_port = htons(address.port);
    if (bind(file.fd(), it->ai_addr, it->ai_addrlen) == 0 &&
        getsockname(file.fd(), it->ai_addr, &it->ai_addrlen) == 0) {
      address.port = PortOf(*it->ai_addr);
      sockets.files_.push_back(std::move(file));
      continue;
    }
    // A name may have an address that this machine lacks, as with IPv6 off.
    const bool in_use = errno == EADDRINUSE;
    failure = FileError("listen on", address.ToString());
    if (in_use) return failure;
  }
  if (sockets.files_.empty()) return failure;
  sockets.address_ = std::move(address);
  return sockets;
}

absl::Status ServerSockets::Listen() const {
  constexpr int kLongestBacklog = 1 << 16;  // The kernel lowers it to its own.
  for (const File& file : files_) {
    if (listen(file.fd(), kLongestBacklog) != 0)
      return FileError("listen on", address_.ToString());
  }
  return absl::OkStatus();
}

}  // namespace modcast
