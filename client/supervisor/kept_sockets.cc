#include "client/supervisor/kept_sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace modcast {
namespace {

// 0 if the address is not a path, or nothing is there.
ino_t InodeOfPath(const std::string& address) {
  struct stat info;
  return address.starts_with('/') && stat(address.c_str(), &info) == 0
             ? info.st_ino
             : 0;
}

ino_t InodeOf(const File& file) {
  struct stat info;
  return fstat(file.fd(), &info) == 0 ? info.st_ino : 0;
}

}  // namespace

KeptSocket::KeptSocket(std::string address, File socket)
    : address_(std::move(address)),
      socket_(std::move(socket)),
      inode_(InodeOf(socket_)),
      path_inode_(InodeOfPath(address_)) {}

bool KeptSocket::IsReachable() const {
  return InodeOfPath(address_) == path_inode_;
}

bool KeptSocket::IsOpenIn(pid_t process, int fd) const {
  const std::string path = absl::StrCat("/proc/", process, "/fd/", fd);
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return errno != ENOENT;
  return S_ISSOCK(info.st_mode) && info.st_ino == inode_;
}

File KeptSocket::MakeStandIn(const fs::path& directory) const {
  const int waits =
      (fcntl(fd(), F_GETFL) & O_NONBLOCK) != 0 ? SOCK_NONBLOCK : 0;
  File stand_in(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | waits, 0),
                address_);
  // A socket's path is short, so it is named from its directory.
  const File parent = File::Open(directory, O_PATH).value_or(File());
  const std::string path = TemporarySibling(
      absl::StrCat("/proc/self/fd/", parent.fd(), "/stand-in"));
  sockaddr_un name{.sun_family = AF_UNIX};
  path.copy(name.sun_path, sizeof name.sun_path - 1);
  if (bind(stand_in.fd(), reinterpret_cast<sockaddr*>(&name), sizeof name) !=
          0 ||
      unlink(name.sun_path) != 0 || listen(stand_in.fd(), 0) != 0) {
    return {};
  }
  return stand_in;
}

void KeptSocket::LengthenQueue() const { listen(fd(), SOMAXCONN); }

const KeptSocket* KeptSockets::Find(const std::string& address) const {
  const auto it = sockets_.find(address);
  return it != sockets_.end() && it->second.IsReachable() ? &it->second
                                                          : nullptr;
}

const KeptSocket& KeptSockets::Keep(const std::string& address, File socket) {
  if (const KeptSocket* kept = Find(address)) return *kept;
  sockets_.erase(address);
  return sockets_.try_emplace(address, address, std::move(socket))
      .first->second;
}

void KeptSockets::CloseUnless(
    absl::FunctionRef<bool(const std::string&)> is_in_use) {
  std::erase_if(sockets_,
                [&](const auto& entry) { return !is_in_use(entry.first); });
}

}  // namespace modcast
