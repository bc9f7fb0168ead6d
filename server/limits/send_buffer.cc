#include "server/limits/send_buffer.h"

#include <vector>

#include "absl/time/clock.h"
#include "release/bundle.h"
#include "server/limits/limits.h"

namespace modcast {
namespace {

// While others wait, a stream sends for this long before it queues again.
constexpr absl::Duration kTurn = absl::Seconds(1);

}  // namespace

bool SendBuffer::Share::Request() {
  const absl::MutexLock lock(&buffer_.mu_);
  buffer_.Become(*this, State::kIdle);
  const bool admitted = !abandoned_ && buffer_.HasRoom() &&
                        (buffer_.waiting_.empty() || absl::Now() < turn_ends_);
  if (admitted) {
    buffer_.Admit(*this);
  } else if (!abandoned_) {
    buffer_.Become(*this, State::kWaiting);
  }
  const bool proceed = admitted || abandoned_;
  buffer_.AdmitWaiting();  // It may resume this stream, which may then end.
  return proceed;
}

void SendBuffer::Share::Hold(int64_t bytes) {
  const absl::MutexLock lock(&buffer_.mu_);
  buffer_.Become(*this, State::kSending, bytes);
  sending_since_ = absl::Now();
  buffer_.AdmitWaiting();
}

void SendBuffer::Share::Release() {
  const absl::MutexLock lock(&buffer_.mu_);
  buffer_.Become(*this, State::kIdle);
  buffer_.AdmitWaiting();
}

void SendBuffer::Share::Abandon() {
  const absl::MutexLock lock(&buffer_.mu_);
  abandoned_ = true;
  if (state_ != State::kWaiting) return;
  buffer_.Become(*this, State::kIdle);
  resume_();
}

void SendBuffer::Become(Share& share, State state, int64_t bytes) {
  if (share.state_ == State::kWaiting) waiting_.erase(share.position_);
  if (share.state_ == State::kSending) sending_.erase(share.position_);
  (share.state_ == State::kEnded ? ended_ : used_) -= share.bytes_;
  share.state_ = state;
  share.bytes_ = bytes;
  (state == State::kEnded ? ended_ : used_) += bytes;
  if (state == State::kWaiting)
    share.position_ = waiting_.insert(waiting_.end(), &share);
  if (state == State::kSending)
    share.position_ = sending_.insert(sending_.end(), &share);
}

bool SendBuffer::HasRoom() const {
  return used_ < capacity_ && used_ + ended_ < 2 * capacity_;
}

void SendBuffer::Admit(Share& share) {
  // Its size is not known until it has been made. Few are larger than this.
  Become(share, State::kMaking, kSegmentSize);
  last_admission_ = absl::Now();
  if (share.turn_ends_ < last_admission_)
    share.turn_ends_ = last_admission_ + kTurn;
}

void SendBuffer::AdmitWaiting() {
  while (!waiting_.empty() && HasRoom()) {
    // From both ends in turn: a newcomer need not wait for a crowd of stalled
    // readers to be found out, and nobody waits for ever.
    newest_next_ = !newest_next_;
    Share& next = newest_next_ ? *waiting_.back() : *waiting_.front();
    Admit(next);
    next.resume_();
  }
}

int SendBuffer::EndStalled() {
  std::vector<grpc_call*> calls;
  {
    const absl::MutexLock lock(&mu_);
    const auto end = [&](Share& share) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
      Become(share, State::kEnded, share.bytes_);
      grpc_call_ref(share.call_);
      calls.push_back(share.call_);
    };
    const absl::Time now = absl::Now();
    // A slow link may need any time, so each makes way only for one that waits.
    while (calls.size() < waiting_.size() && !sending_.empty() &&
           now - sending_.front()->sending_since_ > kStallTimeout) {
      end(*sending_.front());
    }
    // The older half is spared, so that if the cause is a slow network, some
    // messages still arrive.
    while (!waiting_.empty() && now - last_admission_ > kStallTimeoutWhenFull &&
           used_ > capacity_ / 2 && !sending_.empty() &&
           now - sending_.back()->sending_since_ > kStallTimeoutWhenFull) {
      end(*sending_.back());
    }
    AdmitWaiting();
  }
  for (grpc_call* call : calls) {
    grpc_call_cancel_with_status(call, GRPC_STATUS_RESOURCE_EXHAUSTED,
                                 "the stream was read too slowly; call again",
                                 nullptr);
    grpc_call_unref(call);
  }
  return static_cast<int>(calls.size());
}

}  // namespace modcast
