#ifndef MODCAST_CLIENT_SUPERVISOR_INSTANCE_H_
#define MODCAST_CLIENT_SUPERVISOR_INSTANCE_H_

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client/supervisor/channel_follower.h"
#include "client/supervisor/children.h"
#include "client/supervisor/interpreters.h"
#include "client/supervisor/kept_sockets.h"
#include "client/supervisor/packets.h"
#include "client/supervisor/readiness.h"

namespace modcast {

// What the instances of one command share. It must outlive them.
struct Commons {
  ChannelFollower& follower;
  Children children;
  KeptSockets sockets;
  // While one process replaces another, neither may remove a socket's path.
  bool guards_paths = false;
};

// One start of the command, with all its processes. It answers their requests
// (docs/reference/host-formats.md), and learns from those whether it is ready.
// Nothing here blocks: call Step() whenever one of its descriptors can be read.
class Instance {
 public:
  // `before` is what the last instance that was ready did.
  static absl::StatusOr<std::unique_ptr<Instance>> Start(
      Launch launch, std::optional<Signs> before, Commons& commons);
  ~Instance() { commons_.children.Forget(leader_); }

  void Step();
  void AddDescriptors(std::vector<int>& descriptors) const;

  absl::Duration age() const { return absl::Now() - started_; }
  // Once it has been ready, it stays so.
  bool is_ready() const { return is_ready_; }
  const Signs& signs() const { return signs_; }
  // Why it is not ready yet.
  std::string Lack() const;
  // Why it never will be: its leader has ended, or code failed to import.
  std::optional<std::string> Failure() const;
  // The leader's wait status, once it has ended.
  std::optional<int> status() const {
    return commons_.children.StatusOf(leader_);
  }
  // The lines of sd_notify that it has sent since the last call.
  std::vector<std::string> TakeNotices() { return std::exchange(notices_, {}); }

  const Interpreters& interpreters() const { return interpreters_; }
  // Whether one of its Pythons may be changed in place.
  bool has_declared() const { return has_declared_; }
  // Has its Pythons swap to the release of `launch`, and later ones start on
  // it.
  void SwapTo(const Launch& launch);
  // The same, once one that runs the program's code has shown that it works.
  void TrySwapTo(const Launch& launch);
  // Whether one of its processes still has the kept socket of this address.
  bool HasOpen(const std::string& address);
  // Lets go of the sockets that it has closed, so that clients are refused.
  void CloseUnusedSockets();
  void Signal(int number) const { commons_.children.Signal(leader_, number); }

  // Has it stop accepting, finish what it has, and end. Its processes get
  // `timeout` to finish with their connections, and again from SIGTERM to
  // SIGKILL. It `is_awaited` if connections wait for it to end.
  void Stop(absl::Duration timeout, bool is_awaited);
  bool has_ended() const { return !commons_.children.IsAlive(leader_); }

 private:
  Instance(std::string pin, std::optional<Signs> before, Commons& commons)
      : commons_(commons),
        before_(std::move(before)),
        interpreters_(std::move(pin)) {}

  void ReadNotices();
  // False if the request has yet to arrive.
  bool Answer(File& connection);
  // The socket that the sender is to use in place of its own, if any.
  const KeptSocket* Share(const Message& request, Packet& packet);
  void Note(const Message& request, Message& reply);
  void ContinueStopping();

  Commons& commons_;
  const std::optional<Signs> before_;
  const absl::Time started_ = absl::Now();
  pid_t leader_ = 0;
  fs::path scratch_;  // A directory that can be written.
  NamedSocket control_;
  NamedSocket notify_;
  std::list<File> callers_;
  Interpreters interpreters_;
  std::vector<std::string> notices_;

  Signs signs_;
  // By address, the processes that have said they have it, and as what number.
  std::map<std::string, std::set<std::pair<pid_t, int>>> holders_;
  std::map<std::string, absl::Time> last_open_;  // By address.
  bool is_ready_ = false;
  bool has_declared_ = false;
  std::string cause_;  // The last error that may explain a failure.
  bool has_failed_import_ = false;

  std::optional<absl::Duration> stop_timeout_;  // Set once it is to stop.
  bool is_terminating_ = false;
  absl::Time stop_deadline_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_INSTANCE_H_
