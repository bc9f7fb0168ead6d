#ifndef MODCAST_CLIENT_CLI_MOVE_FLAGS_H_
#define MODCAST_CLIENT_CLI_MOVE_FLAGS_H_

#include <string>

#include "client/cli/context.h"
#include "client/flags/flags.h"
#include "client/remote/move_channel.h"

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

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_MOVE_FLAGS_H_
