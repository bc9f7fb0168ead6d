#ifndef MODCAST_CLIENT_CLI_MOVING_H_
#define MODCAST_CLIENT_CLI_MOVING_H_

#include <string>
#include <vector>

#include "client/cli/context.h"
#include "client/cli/reports.pb.h"
#include "client/flags/flags.h"
#include "client/remote/move_channel.h"
#include "modcast/v1/common.pb.h"
#include "release/signature.h"

namespace modcast {

// What every command that moves a channel takes.
struct MoveFlags {
  void Declare(Flags& flags);
  // The caller excludes each flag that would take something from the head.
  CLI::Option* DeclareTakeOver(Flags& flags);
  void DeclareWait(Flags& flags);

  absl::StatusOr<MoveOptions> For(const Context& context,
                                  const std::string& channel,
                                  v1::Move::Action action) const;

  std::string message;
  std::string if_at;
  int64_t after = 0;
  std::string sign;  // A secret key's file.
  std::string vouch;
  bool take_over = false;
  bool allow_unsigned = false;
  bool wait = false;
  absl::Duration timeout = absl::Minutes(1);
};

// For a move that builds on the head, and whose --vouch is for the release that
// it goes to. A server could put an unsigned head at that release.
absl::Status CheckHeadIsSigned(const MoveOptions& options,
                               const Resolved& head);

absl::Status NoSuchChannel(const MoveOptions& options);

// Says how the channel's release differs from `before`, unless the report is
// JSON. `likely` is a release that it may have moved to, or null.
absl::Status SayMoveChanges(const Context& context, Server& server,
                            const Resolved& before, const MoveOutcome& outcome,
                            ReleasePtr likely = nullptr);

// Says where the channel is, with `remark`, and then does what --wait asks.
absl::Status FinishMove(const Context& context, Server& server,
                        const MoveFlags& flags, const MoveOutcome& outcome,
                        absl::string_view remark);

// Where a move points, without why, when or by whom it was made.
report::Move ReportState(const v1::Move& move);

// "1a2b3c4d5e6f", or "1a2b3c4d5e6f, 10% on 6f5e4d3c2b1a".
std::string DescribeState(const report::Move& move);

// Prints `moves`, with what their signatures say.
void PrintMoves(const std::vector<v1::Move>& moves, const Trust& trust,
                bool json);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_MOVING_H_
