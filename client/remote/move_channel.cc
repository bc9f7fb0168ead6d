#include "client/remote/move_channel.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

absl::Status CheckPosition(Server& server, const MoveOptions& options,
                           const Ref& expected, const Resolved& head) {
  ASSIGN_OR_RETURN(const Resolved wanted,
                   Resolve(server, expected, {.known = head.release}));
  if (!head.move) {
    return absl::FailedPreconditionError(
        absl::StrCat("channel ", options.channel.str(), " is new, not at ",
                     expected.str(), "; nothing was moved"));
  }
  const bool there = expected.channel() == options.channel && wanted.move
                         ? wanted.move->generation == head.move->generation
                         : wanted.release->id() == head.release->id();
  if (there) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the channel is at ", head.move->Ref(), " (",
                   head.release->id().ShortHex(), "), not ", expected.str(),
                   "; nothing was moved"));
}

}  // namespace

absl::StatusOr<Resolved> ReadHead(Server& server, const MoveOptions& options,
                                  ReleasePtr known) {
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(options.channel.str()));
  absl::StatusOr<Resolved> head =
      Resolve(server, ref, {.known = std::move(known)});
  if (absl::IsNotFound(head.status())) head = Resolved();
  if (head.ok() && options.if_at) {
    RETURN_IF_ERROR(CheckPosition(server, options, *options.if_at, *head));
  }
  return head;
}

absl::StatusOr<MoveOutcome> MoveChannel(
    Server& server, const MoveOptions& options, Resolved head,
    absl::FunctionRef<absl::StatusOr<ChannelState>(const Resolved&)> decide) {
  constexpr int kMaxAttempts = 200;
  if (!IsUtf8(options.message)) return Invalid("the message is not UTF-8");
  absl::InsecureBitGen random;
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(const ChannelState state, decide(head));
    if (head.move && head.move->state == state) {
      // The head was read before a long upload, perhaps.
      const int64_t seen = head.move->generation;
      ASSIGN_OR_RETURN(head, ReadHead(server, options, head.release));
      if (head.move && head.move->generation == seen) {
        return MoveOutcome{*head.move, false};
      }
      continue;
    }
    const Move move{options.channel, head.move ? head.move->generation + 1 : 1,
                    state};
    v1::CommitRequest request;
    *request.mutable_move() = ToProto(move);
    request.mutable_move()->set_action(options.action);
    request.mutable_move()->set_message(options.message);
    const absl::Status status = server.Commit(request);
    if (status.ok()) return MoveOutcome{move, true};
    if (!absl::IsAborted(status) || attempt >= kMaxAttempts) return status;
    absl::SleepFor(absl::Milliseconds(
        absl::Uniform(random, 0, std::min(10 * attempt, 500))));
    ASSIGN_OR_RETURN(head, ReadHead(server, options, head.release));
  }
}

}  // namespace modcast
