#ifndef MODCAST_SERVER_RPC_STREAM_REACTOR_H_
#define MODCAST_SERVER_RPC_STREAM_REACTOR_H_

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "server/log.h"
#include "server/rpc/producer.h"

namespace modcast {

// The one place where a status leaves the server. Its own faults are logged.
inline grpc::Status ToGrpc(const absl::Status& status) {
  if (absl::IsInternal(status) || absl::IsDataLoss(status)) {
    LogError(status.message());
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

// Feeds a stream from a Producer. The producer runs on a pool, one message at a
// time, so a slow or waiting reader holds no thread. Deletes itself.
template <typename Response>
class StreamReactor : public grpc::ServerWriteReactor<Response> {
 public:
  // Makes the producer, on the pool. Its argument wakes the stream.
  using Opener =
      std::function<absl::StatusOr<Producer<Response>>(std::function<void()>)>;

  StreamReactor(ThreadPool& pool, Opener open)
      : pool_(pool), open_(std::move(open)) {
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
    const absl::MutexLock lock(&mu_);
    if (std::exchange(waiting_, false)) {
      SchedulePull();
    } else {
      woken_ = true;
    }
  }

  void SchedulePull() {
    pool_.Schedule([this] { Pull(); });
  }

  void Pull() ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::StatusOr<Produced> produced = Produce();
    if (!produced.ok() || *produced == Produced::kEnd) {
      this->Finish(ToGrpc(produced.status()));
    } else if (*produced == Produced::kMessage) {
      this->StartWrite(&response_);
    } else if (const absl::MutexLock lock(&mu_); std::exchange(woken_, false)) {
      SchedulePull();
    } else {
      waiting_ = true;
    }
  }

  absl::StatusOr<Produced> Produce() {
    if (cancelled_) return absl::CancelledError();
    if (!producer_) {
      ASSIGN_OR_RETURN(producer_, open_([this] { Wake(); }));
    }
    response_ = Response();
    return producer_(response_);
  }

  ThreadPool& pool_;
  const Opener open_;
  Producer<Response> producer_;
  Response response_;
  std::atomic<bool> cancelled_ = false;
  absl::Mutex mu_;
  // Whether no pull or write is under way, and whether a wake-up came while one
  // was.
  bool waiting_ ABSL_GUARDED_BY(mu_) = false;
  bool woken_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_STREAM_REACTOR_H_
