#ifndef MODCAST_SERVER_RPC_STREAM_REACTOR_H_
#define MODCAST_SERVER_RPC_STREAM_REACTOR_H_

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "server/rpc/producer.h"

namespace modcast {

// Ends a stream at once. Deletes itself.
template <typename Response>
class RefusedStream : public grpc::ServerWriteReactor<Response> {
 public:
  explicit RefusedStream(const grpc::Status& status) { this->Finish(status); }

 private:
  void OnDone() override { delete this; }
};

// Feeds a stream from a Producer. The producer runs on a pool, one message at a
// time, so a slow or waiting reader holds no thread. Deletes itself.
template <typename Response>
class StreamReactor : public grpc::ServerWriteReactor<Response> {
 public:
  // Both run on the pool.
  struct Hooks {
    // Makes the producer. Its argument wakes the stream.
    std::function<absl::StatusOr<Producer<Response>>(std::function<void()>)>
        open;
    // Is told how the stream ended, and how much it sent.
    std::function<grpc::Status(const absl::Status&, uint64_t)> end;
  };

  StreamReactor(ThreadPool& pool, Hooks hooks)
      : pool_(pool), hooks_(std::move(hooks)) {
    SchedulePull();
  }

 private:
  void OnWriteDone(bool ok) override {
    if (!ok) cancelled_ = true;
    SchedulePull();
  }

  void OnCancel() override {
    cancelled_ = true;
    Wake();
  }

  void OnDone() override {
    producer_ = nullptr;  // Ends its wake-ups while they are still safe.
    delete this;
  }

  void Wake() ABSL_LOCKS_EXCLUDED(mu_) {
    if (Meet(waiting_, woken_)) SchedulePull();
  }

  // A wake-up and a pull that found nothing: whichever comes second pulls
  // again. The lock is gone by then, since that pull may be the one that
  // deletes this.
  bool Meet(bool& other, bool& own) ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::MutexLock lock(&mu_);
    own = !std::exchange(other, false);
    return !own;
  }

  void SchedulePull() {
    pool_.Schedule([this] { Pull(); });
  }

  void Pull() ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::StatusOr<Produced> produced = Produce();
    if (!produced.ok() || *produced == Produced::kEnd) {
      this->Finish(hooks_.end(produced.status(), bytes_sent_));
    } else if (*produced == Produced::kMessage) {
      bytes_sent_ += response_.ByteSizeLong();
      this->StartWrite(&response_);
    } else if (Meet(woken_, waiting_)) {
      SchedulePull();
    }
  }

  absl::StatusOr<Produced> Produce() {
    if (cancelled_) return absl::CancelledError();
    if (!producer_) {
      ASSIGN_OR_RETURN(producer_, hooks_.open([this] { Wake(); }));
    }
    response_ = Response();
    return producer_(response_);
  }

  ThreadPool& pool_;
  const Hooks hooks_;
  uint64_t bytes_sent_ = 0;
  Producer<Response> producer_;
  Response response_;
  std::atomic<bool> cancelled_ = false;
  absl::Mutex mu_;  // Guards the two below.
  // Whether no pull or write is under way, and whether a wake-up came while one
  // was.
  bool waiting_ = false;
  bool woken_ = false;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_STREAM_REACTOR_H_
