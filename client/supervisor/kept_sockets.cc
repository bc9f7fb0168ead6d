#include "client/supervisor/kept_sockets.h"

#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

File KeptSocket::MakeStandIn() const {
  const int waits = (fcntl(fd(), F_GETFL) & O_NONBLOCK) != 0 ? SOCK_NONBLOCK : 0;
  File stand_in(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | waits, 0),
                address_);
  sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog filter{.len = 1, .filter = &drop_all};
  if (setsockopt(stand_in.fd(), SOL_SOCKET, SO_ATTACH_FILTER, &filter,
                 sizeof filter) != 0 ||
      listen(stand_in.fd(), 0) != 0) {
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
