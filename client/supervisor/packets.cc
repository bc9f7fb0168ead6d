#include "client/supervisor/packets.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

namespace modcast {
namespace {

constexpr char kName[] = "the supervisor's socket";
constexpr size_t kMaxPacketSize = 16 << 10;
constexpr size_t kMaxDescriptors = 253;  // The kernel's limit for a packet.

struct ControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int)) +
                                        CMSG_SPACE(sizeof(ucred))> bytes{};
};

bool IsHeard(const ucred& peer) {
  return peer.uid == geteuid() ||
         (peer.pid > 0 && getsid(peer.pid) == getsid(0));
}

// Reads the descriptors and the sender that came with a packet.
ucred ReadControl(msghdr& header, Packet& packet) {
  ucred sender{};
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr;
       part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) {
      std::memcpy(&sender, CMSG_DATA(part), sizeof sender);
    } else if (part->cmsg_type == SCM_RIGHTS) {
      std::vector<int> fds((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
      std::memcpy(fds.data(), CMSG_DATA(part), fds.size() * sizeof(int));
      for (const int fd : fds) packet.descriptors.emplace_back(fd, "a socket");
    }
  }
  return sender;
}

}  // namespace

absl::StatusOr<NamedSocket> NamedSocket::Open(int type) {
  File socket(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), kName);
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  if (!socket.is_open() ||
      setsockopt(socket.fd(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(socket.fd(), generic, sizeof address.sun_family) != 0 ||
      getsockname(socket.fd(), generic, &size) != 0 ||
      (type == SOCK_SEQPACKET && listen(socket.fd(), SOMAXCONN) != 0)) {
    return FileError("open", kName);
  }
  return NamedSocket{std::move(socket), &address.sun_path[1]};
}

std::optional<File> AcceptPending(const File& listener) {
  while (true) {
    File peer(accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC), kName);
    if (!peer.is_open()) return std::nullopt;
    ucred who{};
    socklen_t size = sizeof who;
    if (getsockopt(peer.fd(), SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 &&
        IsHeard(who)) {
      return peer;
    }
  }
}

std::optional<Packet> ReceivePending(const File& socket) {
  while (true) {
    std::array<char, kMaxPacketSize> buffer;
    ControlBuffer control;
    iovec data{buffer.data(), buffer.size()};
    msghdr header{.msg_iov = &data,
                  .msg_iovlen = 1,
                  .msg_control = control.bytes.data(),
                  .msg_controllen = control.bytes.size()};
    const ssize_t size =
        recvmsg(socket.fd(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN) return std::nullopt;
    if (size < 0) return Packet();
    Packet packet{.bytes = std::string(buffer.data(), size)};
    const ucred sender = ReadControl(header, packet);
    packet.sender = sender.pid;
    if (size == 0 || IsHeard(sender)) return packet;
  }
}

void SendPacket(const File& socket, absl::string_view bytes,
                absl::Span<const int> descriptors) {
  descriptors = descriptors.subspan(0, kMaxDescriptors);
  ControlBuffer control;
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (const size_t size = descriptors.size() * sizeof(int); size > 0) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr& part = *CMSG_FIRSTHDR(&header);
    part.cmsg_len = CMSG_LEN(size);
    part.cmsg_level = SOL_SOCKET;
    part.cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(&part), descriptors.data(), size);
  }
  sendmsg(socket.fd(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void SendDatagram(const std::string& address, absl::string_view bytes) {
  sockaddr_un target{.sun_family = AF_UNIX};
  if (address.empty() || address.size() > sizeof target.sun_path) return;
  address.copy(target.sun_path, address.size());
  if (address[0] == '@') target.sun_path[0] = '\0';
  const File socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), address);
  sendto(socket.fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&target),
         offsetof(sockaddr_un, sun_path) + address.size());
}

}  // namespace modcast
