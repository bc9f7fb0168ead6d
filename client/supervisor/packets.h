#ifndef MODCAST_CLIENT_SUPERVISOR_PACKETS_H_
#define MODCAST_CLIENT_SUPERVISOR_PACKETS_H_

// The sockets through which a command's processes reach their supervisor.
// Nothing here blocks. The names are abstract, so that they need no directory
// and a worker that has changed its user can use them. Anyone could connect, so
// only this user, and the processes of this session, are heard.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/file.h"

namespace modcast {

struct NamedSocket {
  // With a name that the kernel picks. `type` is SOCK_SEQPACKET, and then it
  // listens, or SOCK_DGRAM.
  static absl::StatusOr<NamedSocket> Open(int type);

  File socket;
  std::string name;  // Without the NUL that starts it.
};

struct Packet {
  std::string bytes;
  std::vector<File> descriptors;
  pid_t sender = 0;
};

// The next connection that is waiting, if any.
std::optional<File> AcceptPending(const File& listener);

// The next packet, if one is waiting. A closed connection gives an empty one.
std::optional<Packet> ReceivePending(const File& socket);

// A peer that has gone, or does not read, loses it.
void SendPacket(const File& socket, absl::string_view bytes,
                absl::Span<const int> descriptors = {});

// Sends to the socket that $NOTIFY_SOCKET would name: a path, or "@name".
void SendDatagram(const std::string& address, absl::string_view bytes);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_PACKETS_H_
