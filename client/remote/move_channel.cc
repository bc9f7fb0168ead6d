#include "client/remote/move_channel.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/backoff.h"
#include "base/text.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

absl::Status CheckPosition(Server& server, const MoveOptions& options,
                           const Ref& expected, const Resolved& head) {
  ASSIGN_OR_RETURN(const Resolved wanted,
                   Resolve(server, expected, {.known = head.release}));
  if (!head.move) {
    return FailedPrecondition("channel ", options.channel.str(),
                              " is new, not at ", expected.str(),
                              "; nothing was moved");
  }
  const bool there = expected.channel() == options.channel && wanted.move
                         ? wanted.move->generation == head.move->generation
                         : wanted.release->id() == head.release->id();
  if (there) return absl::OkStatus();
  return FailedPrecondition("the channel is at ", head.move->Ref(), " (",
                            head.release->id().ShortHex(), "), not ",
                            expected.str(), "; nothing was moved");
}

// A channel that a signer has seen, but the server has not, would start again
// with numbers that hosts refuse.
absl::Status CheckNew(const MoveOptions& options, const SeenMove& seen) {
  if (seen.generation == 0) return absl::OkStatus();
  const std::string& name = options.channel.str();
  return PermissionDenied("the server has no channel '", name,
                          "', but this host has seen ", name, "@",
                          seen.generation, "; if that was lost, pass --after ",
                          seen.generation);
}

// A signer signs the head's number plus one, and hosts never go back from that.
// So a number that nobody signed may lead no further than a skip could.
absl::Status CheckNumber(const MoveOptions& options, const Resolved& head) {
  if (!options.key || !head.move || head.signer ||
      head.move->generation < kMaxSkipTarget) {
    return absl::OkStatus();
  }
  return PermissionDenied(
      head.move->Ref(), " is not signed by a trusted key, and a number past ",
      kMaxSkipTarget - 1,
      " could use up the channel's; restore the server from a backup, or use "
      "another channel");
}

bool IsThereAlready(const Resolved& head, const ChannelState& state,
                    const MoveOptions& options) {
  return head.move && head.move->state == state &&
         head.move->generation > options.after &&
         (options.key ? head.signer == options.key->public_key()
                      : head.signature.empty());
}

absl::StatusOr<MoveOutcome> CommitAfter(Server& server, const Resolved& head,
                                        const ChannelState& state,
                                        const MoveOptions& options) {
  const int64_t last = head.move ? head.move->generation : 0;
  const int64_t skipped = std::max<int64_t>(options.after - last, 0);
  MoveOutcome outcome{{options.channel, last + skipped + 1, state, skipped},
                      true};
  if (options.key) {
    ASSIGN_OR_RETURN(outcome.signature, options.key->Sign(outcome.move));
  }
  v1::CommitRequest request;
  v1::Move& message = *request.mutable_move() = ToProto(outcome.move);
  message.set_action(options.action);
  message.set_message(options.message);
  message.set_signature(outcome.signature);
  RETURN_IF_ERROR(server.Commit(request));
  if (options.key) {
    // The move stands, and must be reported, even if this cannot be stored.
    options.verifier->NoteHead(outcome.move, options.key->public_key())
        .IgnoreError();
  }
  return outcome;
}

}  // namespace

absl::StatusOr<Resolved> ReadHead(Server& server, const MoveOptions& options,
                                  ReleasePtr known) {
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(options.channel.str()));
  // Before the server is asked: another signer may make the channel meanwhile.
  SeenMove seen;
  if (options.verifier) {
    ASSIGN_OR_RETURN(seen, options.verifier->Floor(options.channel));
  }
  absl::StatusOr<Resolved> head =
      Resolve(server, ref,
              {.known = std::move(known),
               .verifier = options.verifier.get(),
               .signature_optional = options.take_over});
  if (absl::IsNotFound(head.status())) {
    RETURN_IF_ERROR(CheckNew(options, seen));
    head = Resolved();
  }
  RETURN_IF_ERROR(head.status());
  RETURN_IF_ERROR(CheckNumber(options, *head));
  if (!head->signature.empty() && !options.key && !options.allow_unsigned) {
    return FailedPrecondition(
        options.channel.str() +
        " is signed, and hosts that check that would refuse an unsigned move; "
        "pass --sign KEY, or --unsigned to stop signing it");
  }
  if (options.if_at) {
    RETURN_IF_ERROR(CheckPosition(server, options, *options.if_at, *head));
  }
  return head;
}

absl::StatusOr<MoveOutcome> MoveChannel(
    Server& server, const MoveOptions& options, Resolved head,
    absl::FunctionRef<absl::StatusOr<ChannelState>(const Resolved&)> decide) {
  constexpr int kMaxAttempts = 200;
  if (!IsUtf8(options.message)) return Invalid("the message is not UTF-8");
  Backoff backoff(absl::Milliseconds(2), absl::Milliseconds(200));
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(const ChannelState state, decide(head));
    if (IsThereAlready(head, state, options)) {
      // The head was read before a long upload, perhaps.
      const int64_t seen = head.move->generation;
      ASSIGN_OR_RETURN(head, ReadHead(server, options, head.release));
      if (head.move && head.move->generation == seen) {
        return MoveOutcome{*head.move, false, head.signature};
      }
      continue;
    }
    absl::StatusOr<MoveOutcome> outcome =
        CommitAfter(server, head, state, options);
    if (!absl::IsAborted(outcome.status()) || attempt >= kMaxAttempts) {
      return outcome;
    }
    absl::SleepFor(backoff.Next());
    ASSIGN_OR_RETURN(head, ReadHead(server, options, head.release));
  }
}

}  // namespace modcast
