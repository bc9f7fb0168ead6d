#include "server/postgres/postgres_database.h"

#include <sys/eventfd.h>

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "server/postgres/postgres_connection.h"

namespace modcast::sql {
namespace {

using Mode = PostgresConnection::Mode;
using ConnectionPtr = std::unique_ptr<PostgresConnection>;

// They are counted apart, so that writers who wait for a lock stop no reader.
constexpr int kMaxReaders = 15;
constexpr int kMaxWriters = 8;
// The last places for readers are for single statements, so that long
// transactions hold up neither the health probe nor the start of a program.
constexpr int kPlacesForOneStatement = 3;

constexpr absl::Duration kProbeInterval = absl::Seconds(1);
constexpr absl::Duration kProbeTimeout = absl::Seconds(5);
// For a statement or a free connection, while the database answers probes.
constexpr absl::Duration kLongestWait = absl::Minutes(1);

// Callers may be strangers, so hosts and users are named only in the log.
absl::Status Away() {
  return Unavailable("the server cannot reach its database");
}

// A pool of connections, and a thread that listens and probes. The probes tell
// a slow statement from a database that hangs. While it does, calls fail at
// once: were each to wait for a timeout, those queued behind would wait for
// all.
class PostgresDatabase : public Database {
 public:
  explicit PostgresDatabase(PostgresOptions options)
      : options_(std::move(options)) {}

  ~PostgresDatabase() override {
    stopping_ = true;
    eventfd_write(stop_event_.fd(), 1);
  }

  absl::Status Start() {
    if (!stop_event_.is_open()) return FileError("create", "an event");
    ASSIGN_OR_RETURN(listening_, ConnectAndListen());
    monitor_ = std::jthread([this] { Monitor(); });
    return absl::OkStatus();
  }

  absl::Status Read(Body body) override { return Run(Mode::kRead, body); }
  absl::Status Write(Body body) override { return Run(Mode::kWrite, body); }

  absl::Status Query(absl::string_view statement, Parameters parameters,
                     Visitor visit) override {
    return Run(Mode::kOneStatement, [&](Transaction& txn) {
      return txn.Query(statement, parameters, visit);
    });
  }

  absl::StatusOr<File> Snapshot() override { return options_.snapshot(*this); }

  void SetListener(std::function<void()> listener) override {
    const absl::MutexLock lock(&listener_mu_);
    listener_ = std::move(listener);
  }

 private:
  absl::Status Run(Mode mode, Body body) ABSL_LOCKS_EXCLUDED(mu_) {
    // A read inside a read must not wait for its own thread's place.
    static thread_local bool reading = false;
    const bool writes = mode == Mode::kWrite;
    if (reading && !writes) return RunWithRetries(mode, body);
    int& places = writes ? writer_places_ : reader_places_;
    const int kept = mode == Mode::kRead ? kPlacesForOneStatement : 0;
    {
      const auto can_go_on = [&] { return places > kept || hanging_; };
      const absl::MutexLock lock(&mu_);
      if (!mu_.AwaitWithTimeout(absl::Condition(&can_go_on), kLongestWait)) {
        return Unavailable("the server's database stays busy");
      }
      --places;
    }
    const absl::Cleanup leave = [&, was = std::exchange(reading, !writes)] {
      reading = was;
      const absl::MutexLock lock(&mu_);
      ++places;
    };
    return RunWithRetries(mode, body);
  }

  absl::Status RunWithRetries(Mode mode, Body body) ABSL_LOCKS_EXCLUDED(mu_) {
    constexpr int kMaxAttempts = 4;
    for (int attempt = 1;; ++attempt) {
      const int64_t era = era_;
      ASSIGN_OR_RETURN(ConnectionPtr connection, Take());
      absl::Status status = connection->Run(mode, body);
      const bool again = !status.ok() && connection->worth_repeating();
      if (const absl::MutexLock lock(&mu_); connection->lost()) {
        idle_.clear();  // What ended one has most likely ended all.
      } else if (era == era_ && idle_.size() < kMaxReaders + kMaxWriters) {
        idle_.push_back(std::move(connection));
      }
      if (!again || attempt == kMaxAttempts) return status;
    }
  }

  absl::StatusOr<ConnectionPtr> Take() ABSL_LOCKS_EXCLUDED(mu_) {
    if (hanging_) return Away();
    if (const absl::MutexLock lock(&mu_); !idle_.empty()) {
      ConnectionPtr connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
    auto connection = PostgresConnection::Open(
        options_.url, [this, era = era_.load()](absl::Duration silence) {
          return era == era_ && silence < kLongestWait;
        });
    Report(connection.status());
    if (!connection.ok()) return Away();
    return connection;
  }

  absl::StatusOr<ConnectionPtr> ConnectAndListen() {
    ASSIGN_OR_RETURN(
        ConnectionPtr connection,
        PostgresConnection::Open(options_.url, [this](absl::Duration silence) {
          return !stopping_ && silence < kProbeTimeout;
        }));
    RETURN_IF_ERROR(connection->Listen());
    return connection;
  }

  // Waits for an announcement, or else sees that the database answers.
  absl::Status ListenOrProbe() {
    if (!listening_) {
      ASSIGN_OR_RETURN(listening_, ConnectAndListen());
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const bool announced, listening_->AwaitAnnouncement(
                                               stop_event_, kProbeInterval));
    if (announced) {
      const absl::MutexLock lock(&listener_mu_);
      if (listener_) listener_();
    }
    if (announced || stopping_) return absl::OkStatus();
    return listening_->QueryInteger("SELECT 1", {}).status();
  }

  void Monitor() ABSL_LOCKS_EXCLUDED(mu_) {
    while (!stopping_) {
      const absl::Time start = absl::Now();
      const absl::Status status = ListenOrProbe();
      if (stopping_) return;
      // Callers can find out about a quick refusal for themselves, and so need
      // not wait for this thread to notice that the database is back.
      const bool hangs =
          !status.ok() && absl::Now() - start > 2 * kProbeInterval;
      if (hangs != hanging_) {
        const absl::MutexLock lock(&mu_);
        hanging_ = hangs;
        if (hangs) ++era_;
        idle_.clear();
      }
      Report(status);
      if (status.ok()) continue;
      if (!listening_) absl::SleepFor(kProbeInterval / 5);
      listening_.reset();
    }
  }

  void Report(const absl::Status& status) {
    const absl::MutexLock lock(&report_mu_);
    if (std::exchange(reported_, status) != status) options_.on_change(status);
  }

  const PostgresOptions options_;

  absl::Mutex mu_;
  std::vector<ConnectionPtr> idle_ ABSL_GUARDED_BY(mu_);
  // These four change only under `mu_`.
  int reader_places_ = kMaxReaders;
  int writer_places_ = kMaxWriters;
  std::atomic<bool> hanging_ = false;
  // Each hang ends an era, and all its connections: their host may be gone.
  std::atomic<int64_t> era_ = 0;

  absl::Mutex listener_mu_;
  std::function<void()> listener_ ABSL_GUARDED_BY(listener_mu_);
  absl::Mutex report_mu_;
  absl::Status reported_ ABSL_GUARDED_BY(report_mu_);

  std::atomic<bool> stopping_ = false;
  const File stop_event_{eventfd(0, EFD_CLOEXEC), "an event"};
  ConnectionPtr listening_;  // The monitor's.
  std::jthread monitor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(
    PostgresOptions options) {
  auto database = std::make_unique<PostgresDatabase>(std::move(options));
  RETURN_IF_ERROR(database->Start());
  return database;
}

}  // namespace modcast::sql
