#ifndef MODCAST_CLIENT_SUPERVISOR_KEPT_SOCKETS_H_
#define MODCAST_CLIENT_SUPERVISOR_KEPT_SOCKETS_H_

#include <sys/types.h>

#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/file.h"

namespace modcast {

// A listening socket of the command, which outlives the process that opened it.
class KeptSocket {
 public:
  // `address` is "127.0.0.1:80", "[::]:80", "/path" or "@name".
  KeptSocket(std::string address, File socket);

  int fd() const { return socket_.fd(); }
  ino_t inode() const { return inode_; }
  // False once its path has been removed, or leads to another socket.
  bool IsReachable() const;
  // Whether a process has it as descriptor `fd`, or may have and hides that.
  bool IsOpenIn(pid_t process, int fd) const;

  // A listening socket that nothing can connect to. A process that is to stop
  // accepting takes it in place of this one, whatever its event loop. It is not
  // open if it cannot be made. It has a name in `directory` for a moment.
  File MakeStandIn(const fs::path& directory) const;
  // Makes room for connections that must wait for the next process.
  void LengthenQueue() const;

 private:
  std::string address_;
  File socket_;
  ino_t inode_;
  ino_t path_inode_;
};

// The sockets that a supervisor keeps, by address.
class KeptSockets {
 public:
  // Null if there is none that clients can reach.
  const KeptSocket* Find(const std::string& address) const;
  // Keeps `socket` unless Find() gives one already. Returns the one kept.
  const KeptSocket& Keep(const std::string& address, File socket);
  void CloseUnless(absl::FunctionRef<bool(const std::string&)> is_in_use);
  void CloseAll() { sockets_.clear(); }

  const std::map<std::string, KeptSocket>& all() const { return sockets_; }

 private:
  std::map<std::string, KeptSocket> sockets_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_KEPT_SOCKETS_H_
