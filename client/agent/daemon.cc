#include "client/agent/daemon.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/threads.h"
#include "client/agent/agent.h"
#include "client/agent/watchdog.h"
#include "client/launch/agent_client.h"
#include "client/protocol/socket.h"
#include "proto/transport.h"
#include "release/bundle.h"

namespace modcast {
namespace {

class Daemon {
 public:
  Daemon(const fs::path& cache, absl::Duration idle_time)
      : socket_path_(cache / kAgentSocket),
        socket_inode_(SocketInode()),
        idle_time_(idle_time),
        watchdog_(cache, idle_time),
        agent_(cache, std::bind_front(&Watchdog::Note, &watchdog_)) {}

  [[noreturn]] void Serve() {
    StartListening();
    while (true) {
      absl::SleepFor(std::min(idle_time_, absl::Milliseconds(500)));
      if (!OwnsSocket()) Exit();
      if (IsIdle()) {
        agent_.SendRecords(std::nullopt);
        if (IsIdle()) Exit();  // A client may have come meanwhile.
      }
      watchdog_.Update();
    }
  }

 private:
  ino_t SocketInode() const {
    struct stat info;
    return stat(socket_path_.c_str(), &info) == 0 ? info.st_ino : 0;
  }

  bool OwnsSocket() const { return SocketInode() == socket_inode_; }

  [[noreturn]] void Exit() {
    watchdog_.Retire();
    if (OwnsSocket()) unlink(socket_path_.c_str());
    _exit(0);
  }

  bool IsIdle() {
    if (!agent_.idle()) return false;
    const absl::MutexLock lock(&mu_);
    return serving_ == 0 && absl::Now() - last_client_ >= idle_time_;
  }

  void StartListening() {
    std::thread([this] { Listen(); }).detach();
  }

  // A thread serves the client that it accepts, and others go on listening:
  // starting a thread for each would be a good part of a process's wait.
  void Listen() {
    constexpr int kMostListening = 3;
    while (true) {
      const absl::StatusOr<File> client = AcceptClient(listener_);
      if (!client.ok()) {
        // Out of descriptors, most likely. Let some requests end.
        absl::SleepFor(absl::Milliseconds(10));
        continue;
      }
      if (const absl::MutexLock lock(&mu_); ++serving_ == threads_) {
        ++threads_;
        StartListening();
      }
      Receive(*client, [&](const Message& request) {
        Send(*client, Answer(request, *client)).IgnoreError();
        return false;
      }).IgnoreError();
      const absl::MutexLock lock(&mu_);
      last_client_ = absl::Now();
      if (threads_ - --serving_ > kMostListening) {
        --threads_;
        return;
      }
    }
  }

  Message Answer(const Message& request, const File& socket) {
    // Every version of the protocol can stop an agent.
    if (request.Get("op") == kStopOp) {
      const absl::StatusOr<Sender> sender = ReadFields<Sender>(request);
      agent_.SendRecords(sender.ok() ? std::optional(*sender) : std::nullopt);
      Exit();
    }
    // The version in this reply is all that such a client can use.
    if (request.Get("protocol") != Message::kProtocol) return {};
    const absl::StatusOr<Message> reply =
        agent_.Answer(request, [&](uint64_t done, uint64_t total) {
          Send(socket, EncodeReply(FetchProgress{done, total})).IgnoreError();
        });
    return reply.ok() ? *reply : Message::Failure(reply.status());
  }

  const fs::path socket_path_;
  const ino_t socket_inode_;
  const absl::Duration idle_time_;
  Watchdog watchdog_;
  Agent agent_;
  const File listener_{kAgentListenerFd, socket_path_};
  absl::Mutex mu_;
  int threads_ ABSL_GUARDED_BY(mu_) = 1;
  int serving_ ABSL_GUARDED_BY(mu_) = 0;  // The others are listening.
  absl::Time last_client_ ABSL_GUARDED_BY(mu_) = absl::Now();
};

void PrepareProcess() {
  umask(022);
  // malloc_trim() gives back the end of only the first arena.
  mallopt(M_ARENA_MAX, 1);
  // Until then each segment reuses the last one's pages, and faults in no more.
  mallopt(M_MMAP_THRESHOLD, 4 * kSegmentSize);
  mallopt(M_TRIM_THRESHOLD, 16 * kSegmentSize);
  PrepareGrpc();
  // It outlives the program that these were meant for, and serves others.
  for (const int resource :
       {RLIMIT_NOFILE, RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_AS}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace

void ServeAsAgent(const fs::path& cache, absl::Duration idle_time) {
  PrepareProcess();
  const CacheLayout layout(cache);
  if (const absl::Status status = layout.CreateDirectories(); !status.ok()) {
    // Requests will fail too, and tell their senders why.
    std::cerr << absl::Now() << " " << status.message() << "\n";
  }
  ThreadGroup cleaner;
  if (auto leftovers = ListDirectory(layout.staging());
      leftovers.ok() && !leftovers->empty()) {
    cleaner.Start([leftovers = *std::move(leftovers)] {
      std::error_code ignored;
      for (const fs::path& path : leftovers) fs::remove_all(path, ignored);
    });
  }
  Daemon(cache, idle_time).Serve();
}

}  // namespace modcast
