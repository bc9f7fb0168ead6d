#ifndef MODCAST_SERVER_NET_SERVER_SOCKETS_H_
#define MODCAST_SERVER_NET_SERVER_SOCKETS_H_

#include <sys/socket.h>

#include <vector>

#include "base/file.h"
#include "base/host_port.h"

namespace modcast {

// A TCP socket that does not block for each address of a host, all on one port.
class ServerSockets {
 public:
  // Port 0 takes any free port. "[::]" takes IPv4 too.
  static absl::StatusOr<ServerSockets> Bind(HostPort address);

  // Until this, clients are refused, not kept waiting.
  absl::Status Listen() const;

  // With the port that was taken.
  const HostPort& address() const { return address_; }
  const std::vector<File>& files() const { return files_; }

 private:
  HostPort address_;
  std::vector<File> files_;
};

// The port of an IPv4 or IPv6 address, which both have in the same place.
int PortOf(const sockaddr& address);

// Its owner sees the end of its input, and on closing it resets the peer.
void AbortConnection(int socket);

void SetSocketOption(int socket, int level, int name, int value);

}  // namespace modcast

#endif  // MODCAST_SERVER_NET_SERVER_SOCKETS_H_
