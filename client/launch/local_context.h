#ifndef MODCAST_CLIENT_LAUNCH_LOCAL_CONTEXT_H_
#define MODCAST_CLIENT_LAUNCH_LOCAL_CONTEXT_H_

#include "client/launch/agent_client.h"
#include "client/settings/settings.h"

namespace modcast {

// What a command works with on this host.
struct LocalContext {
  // `flags` are those that are settings, as the variables that they stand for.
  static absl::StatusOr<LocalContext> Create(const Environment& flags);

  absl::StatusOr<AgentClient> OpenAgent() const;
  // This process, as a request to the agent describes it.
  Sender sender() const { return {directory, environment}; }

  Environment environment;  // With the flags applied.
  fs::path directory;       // The working directory.
  Settings settings;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_LOCAL_CONTEXT_H_
