#ifndef MODCAST_SERVER_RPC_STREAM_REACTOR_H_
#define MODCAST_SERVER_RPC_STREAM_REACTOR_H_

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "server/limits/send_buffer.h"
#include "server/rpc/messages.h"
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
// time, so a slow or waiting reader holds no thread, and only when the send
// buffer has room. Deletes itself.
template <typename Response>
class StreamReactor : public grpc::ServerWriteReactor<Response> {
 public:
  // They never overlap each other, or the producer.
  struct Hooks {
    // Makes the producer, on the pool. Its argument wakes the stream.
    std::function<absl::StatusOr<Producer<Response>>(std::function<void()>)>
        open;
    // Is told that a pull is due, before that waits for room or a thread.
    std::function<void()> due;
    // Is told how the stream ended, and how much it sent.
    std::function<grpc::Status(const absl::Status&, uint64_t)> end;
  };

  StreamReactor(ThreadPool& pool, SendBuffer& buffer, grpc_call* call,
                Hooks hooks)
      : pool_(pool),
        share_(buffer, call, [this] { SchedulePull(); }),
        hooks_(std::move(hooks)) {
    pool_.Schedule([this] { Open(); });
  }

 private:
  void OnWriteDone(bool ok) override {
    response_ = Response();
    if (!ok) Abandon();
    if (!ok || !sent_latest_) return PullWhenThereIsRoom();
    share_.Release();
    AwaitWakeUp();
  }

  void OnCancel() override {
    Abandon();
    Wake();
  }

  void OnDone() override {
    producer_ = nullptr;  // Ends its wake-ups while they are still safe.
    delete this;
  }

  void Abandon() {
    cancelled_ = true;
    share_.Abandon();
  }

  void Wake() ABSL_LOCKS_EXCLUDED(mu_) {
    if (Meet(waiting_, woken_)) PullWhenThereIsRoom();
  }

  void AwaitWakeUp() ABSL_LOCKS_EXCLUDED(mu_) {
    if (Meet(woken_, waiting_)) PullWhenThereIsRoom();
  }

  // A wake-up and the start of a wait for one: whichever comes second pulls
  // again. The lock is gone by then, since that pull may be the one that
  // deletes this.
  bool Meet(bool& other, bool& own) ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::MutexLock lock(&mu_);
    own = !std::exchange(other, false);
    return !own;
  }

  void Open() {
    auto producer = hooks_.open([this] { Wake(); });
    if (!producer.ok()) return this->Finish(hooks_.end(producer.status(), 0));
    producer_ = *std::move(producer);
    hooks_.due();
    if (share_.Request()) Pull();
  }

  void PullWhenThereIsRoom() {
    hooks_.due();
    if (share_.Request()) SchedulePull();
  }

  void SchedulePull() {
    pool_.Schedule([this] { Pull(); });
  }

  void Pull() ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::StatusOr<Produced> produced =
        cancelled_ ? absl::CancelledError() : producer_(response_);
    sent_latest_ = produced.ok() && *produced == Produced::kLatest;
    if (sent_latest_ || (produced.ok() && *produced == Produced::kMessage)) {
      const size_t size = WireSize(response_);
      bytes_sent_ += size;
      share_.Hold(static_cast<int64_t>(size));
      return this->StartWrite(&response_);
    }
    response_ = Response();
    share_.Release();
    if (!produced.ok() || *produced == Produced::kEnd) {
      this->Finish(hooks_.end(produced.status(), bytes_sent_));
    } else {
      AwaitWakeUp();
    }
  }

  ThreadPool& pool_;
  SendBuffer::Share share_;
  const Hooks hooks_;
  uint64_t bytes_sent_ = 0;
  bool sent_latest_ = false;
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
