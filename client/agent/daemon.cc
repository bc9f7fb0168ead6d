#include "client/agent/daemon.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/threads.h"
#include "client/agent/agent.h"
#include "client/agent/agent_client.h"
#include "client/agent/socket.h"
#include "client/agent/standby.h"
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
        standby_(cache, idle_time),
        agent_(cache, std::bind_front(&Standby::Note, &standby_)) {}

  [[noreturn]] void Serve() {
    const File listener(kAgentListenerFd, socket_path_);
    const absl::Duration tick = std::min(idle_time_, absl::Milliseconds(500));
    absl::Time last_active = absl::Now();
    for (absl::Time next_tick = last_active + tick;;) {
      pollfd waiting{.fd = listener.fd(), .events = POLLIN};
      if (poll(&waiting, 1, static_cast<int>(absl::ToInt64Milliseconds(tick))) >
          0) {
        Accept(listener);
        last_active = absl::Now();
      } else if (!OwnsSocket() || (absl::Now() - last_active >= idle_time_ &&
                                   clients_.running() == 0 && agent_.idle())) {
        if (OwnsSocket()) agent_.SendRecords(Message());
        Exit();
      }
      if (absl::Now() < next_tick) continue;
      next_tick = absl::Now() + tick;
      standby_.Update();
    }
  }

 private:
  ino_t SocketInode() const {
    struct stat info;
    return stat(socket_path_.c_str(), &info) == 0 ? info.st_ino : 0;
  }

  bool OwnsSocket() const { return SocketInode() == socket_inode_; }

  [[noreturn]] void Exit() {
    standby_.Retire();
    if (OwnsSocket()) unlink(socket_path_.c_str());
    _exit(0);
  }

  void Accept(const File& listener) {
    absl::StatusOr<File> client = AcceptClient(listener);
    if (!client.ok()) {
      // Out of descriptors, most likely. Let some requests end.
      absl::SleepFor(absl::Milliseconds(10));
      return;
    }
    clients_.Start([this, socket = std::make_shared<File>(*std::move(client))] {
      Receive(*socket, [&](const Message& request) {
        Send(*socket, Answer(request, *socket)).IgnoreError();
        return false;
      }).IgnoreError();
    });
  }

  Message Answer(const Message& request, const File& socket) {
    // Every version of the protocol can stop an agent.
    if (request.Get("op") == "stop") {
      agent_.SendRecords(request);
      Exit();
    }
    // The version in this reply is all that such a client can use.
    if (request.Get("protocol") != Message::kProtocol) return {};
    const absl::StatusOr<Message> reply =
        agent_.Answer(request, [&](uint64_t done, uint64_t total) {
          Send(socket, Message()
                           .Add("done", absl::StrCat(done))
                           .Add("total", absl::StrCat(total)))
              .IgnoreError();
        });
    return reply.ok() ? *reply : Message::Failure(reply.status());
  }

  const fs::path socket_path_;
  const ino_t socket_inode_;
  const absl::Duration idle_time_;
  Standby standby_;
  Agent agent_;
  ThreadGroup clients_;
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
