#ifndef MODCAST_SERVER_LIMITS_SEND_BUFFER_H_
#define MODCAST_SERVER_LIMITS_SEND_BUFFER_H_

#include <grpc/grpc.h>

#include <cstdint>
#include <functional>
#include <list>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace modcast {

// Bounds the bytes of the messages that streams have made and their readers
// have yet to take. When it is full, streams wait their turn and hold nothing.
// Thread-safe.
//
// A message takes up to twice its size in memory, and gRPC keeps an ended
// stream's message, so stalled downloads hold at most four times the capacity.
// Watch's messages are small, and never wait.
class SendBuffer {
 public:
  // One stream's part in it. Release it before it is destroyed.
  class Share {
   public:
    // `resume` must be quick, and must not call the buffer.
    Share(SendBuffer& buffer, grpc_call* call, std::function<void()> resume)
        : buffer_(buffer), call_(call), resume_(std::move(resume)) {}

    // Gives up what it holds, and asks for room for one message. If the answer
    // is no, `resume` is called once there is room.
    bool Request();
    // The message has been made, and is being sent.
    void Hold(int64_t bytes);
    void Release();
    // The stream is to end, so it waits for room no more, now or later.
    void Abandon();

   private:
    friend class SendBuffer;
    enum class State : uint8_t { kIdle, kWaiting, kMaking, kSending, kEnded };

    SendBuffer& buffer_;
    grpc_call* const call_;
    const std::function<void()> resume_;
    // The buffer's lock guards the rest.
    State state_ = State::kIdle;
    bool abandoned_ = false;
    int64_t bytes_ = 0;
    absl::Time sending_since_;
    absl::Time turn_ends_ = absl::InfinitePast();
    std::list<Share*>::iterator position_;  // In `waiting_` or `sending_`.
  };

  explicit SendBuffer(int64_t capacity) : capacity_(capacity) {}

  // Ends streams whose readers have stalled, if others want their room, and
  // returns their number.
  int EndStalled() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  using State = Share::State;

  void Become(Share& share, State state, int64_t bytes = 0)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Admit(Share& share) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void AdmitWaiting() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int64_t capacity_;
  absl::Mutex mu_;
  int64_t used_ ABSL_GUARDED_BY(mu_) = 0;
  // gRPC keeps an ended stream's message while its socket is blocked.
  int64_t ended_ ABSL_GUARDED_BY(mu_) = 0;
  // Both have the oldest first.
  std::list<Share*> waiting_ ABSL_GUARDED_BY(mu_);
  std::list<Share*> sending_ ABSL_GUARDED_BY(mu_);
  absl::Time last_admission_ ABSL_GUARDED_BY(mu_);
  bool newest_next_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_LIMITS_SEND_BUFFER_H_
