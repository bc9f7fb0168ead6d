#ifndef MODCAST_CLIENT_CLI_COMMANDS_H_
#define MODCAST_CLIENT_CLI_COMMANDS_H_

// One function for each command. The *_syntax.cc files have what they take and
// do.

#include "base/status.h"

namespace modcast {

struct Context;

// publish_command.cc
absl::Status PublishCommand(const Context& context);

// move_commands.cc
absl::Status PromoteCommand(const Context& context);
absl::Status RollbackCommand(const Context& context);
absl::Status ReissueCommand(const Context& context);

// keygen_command.cc
absl::Status KeygenCommand(const Context& context);

// audit_commands.cc
absl::Status AuditCommand(const Context& context);
absl::Status AuditCheckpointCommand(const Context& context);
absl::Status AuditVerifyCommand(const Context& context);
absl::Status AuditUnusedCommand(const Context& context);

// admin_commands.cc
absl::Status TokenCreateCommand(const Context& context);
absl::Status TokenListCommand(const Context& context);
absl::Status TokenRevokeCommand(const Context& context);
absl::Status GcCommand(const Context& context);
absl::Status BackupCommand(const Context& context);

// cache_commands.cc
absl::Status CacheDirCommand(const Context& context);
absl::Status CacheSizeCommand(const Context& context);
absl::Status CacheVerifyCommand(const Context& context);
absl::Status CachePruneCommand(const Context& context);
absl::Status CacheCleanCommand(const Context& context);

// fleet_commands.cc
absl::Status FleetCommand(const Context& context);
absl::Status YankCommand(const Context& context);

// channel_commands.cc
absl::Status ResolveCommand(const Context& context);
absl::Status ChannelsCommand(const Context& context);
absl::Status LogCommand(const Context& context);

// browse_commands.cc
absl::Status LsCommand(const Context& context);
absl::Status CatCommand(const Context& context);

// diff_command.cc
absl::Status DiffCommand(const Context& context);

// export_command.cc
absl::Status ExportCommand(const Context& context);

// run_commands.cc. RunProgramCommand returns only if it fails.
absl::Status RunProgramCommand(const Context& context);
absl::Status WhyCommand(const Context& context);

// host_commands.cc
absl::Status PathCommand(const Context& context);
absl::Status PrefetchCommand(const Context& context);
absl::Status StatusCommand(const Context& context);
absl::Status AgentStartCommand(const Context& context);
absl::Status AgentStopCommand(const Context& context);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMMANDS_H_
