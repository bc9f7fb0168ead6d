#include "client/protocol/socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace modcast {
namespace {

void SetTimeouts(const File& socket) {
  constexpr timeval kSilence = {.tv_sec = 30};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket.fd(), SOL_SOCKET, option, &kSilence, sizeof kSilence);
  }
}

// Opens a socket, and applies bind(2) or connect(2) to the agent's address.
absl::StatusOr<File> OpenSocket(const fs::path& cache,
                                int (*attach)(int, const sockaddr*,
                                              socklen_t)) {
  const fs::path path = cache / kAgentSocket;
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string name = path;
  File directory;
  if (name.size() >= sizeof address.sun_path) {
    ASSIGN_OR_RETURN(directory, File::Open(cache, O_PATH));
    name = absl::StrCat("/proc/self/fd/", directory.fd(), "/", kAgentSocket);
  }
  name.copy(address.sun_path, name.size());
  File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), path);
  if (!socket.is_open()) return FileError("open", path);
  SetTimeouts(socket);
  if (attach(socket.fd(), reinterpret_cast<const sockaddr*>(&address),
             sizeof address) != 0) {
    if (errno == ECONNREFUSED) errno = ENOENT;  // Left by an agent that died.
    return FileError("use", path);
  }
  return socket;
}

}  // namespace

absl::StatusOr<File> ListenAsAgent(const fs::path& cache) {
  const fs::path path = cache / kAgentSocket;
  unlink(path.c_str());
  ASSIGN_OR_RETURN(File listener, OpenSocket(cache, bind));
  if (chmod(path.c_str(), 0600) != 0 || listen(listener.fd(), SOMAXCONN) != 0) {
    return FileError("listen on", path);
  }
  return listener;
}

absl::StatusOr<File> ConnectToAgent(const fs::path& cache) {
  return OpenSocket(cache, connect);
}

absl::StatusOr<File> AcceptClient(const File& listener) {
  File client(accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC),
              "a client");
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!client.is_open() ||
      getsockopt(client.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return FileError("accept", "a client");
  }
  if (peer.uid != geteuid()) {
    return PermissionDenied("a client is another user");
  }
  SetTimeouts(client);
  return client;
}

absl::Status Send(const File& socket, const Message& message) {
  const std::string bytes = message.Encode();
  for (absl::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(
        send(socket.fd(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return absl::AbortedError("the peer went away");
    rest.remove_prefix(sent);
  }
  return absl::OkStatus();
}

absl::Status Receive(const File& socket,
                     absl::FunctionRef<bool(Message)> consume) {
  constexpr absl::string_view kEnd("\0\0", 2);
  std::string bytes;
  std::array<char, 1 << 14> buffer;
  while (true) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(recv(socket.fd(), buffer.data(), buffer.size(), 0));
    if (size < 0 && errno == EAGAIN) {
      return Unavailable("the agent does not answer");
    }
    if (size <= 0) return absl::AbortedError("the peer went away");
    size_t from = bytes.empty() ? 0 : bytes.size() - 1;
    bytes.append(buffer.data(), size);
    for (size_t end = 0;
         (end = absl::string_view(bytes).find(kEnd, from)) != std::string::npos;
         from = 0) {
      if (!consume(Message::Decode({bytes.data(), end}))) {
        return absl::OkStatus();
      }
      bytes.erase(0, end + kEnd.size());
    }
  }
}

}  // namespace modcast
