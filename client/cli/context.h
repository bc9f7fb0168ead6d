#ifndef MODCAST_CLIENT_CLI_CONTEXT_H_
#define MODCAST_CLIENT_CLI_CONTEXT_H_

#include <memory>
#include <string>

#include "client/launch/local_context.h"
#include "client/remote/resolve.h"

namespace modcast {

// What every command works with.
struct Context : LocalContext {
  // Unless `inspecting`, a yanked release is refused, as it is to a program.
  absl::StatusOr<std::unique_ptr<Server>> OpenServer(
      bool inspecting = true) const;
  // `text` as a ref; for "", the channel of the settings.
  absl::StatusOr<Ref> RefOrChannel(const std::string& text) const;
  // Asks the server, as this host, what to look at. Signatures are not checked,
  // so that what is refused can be examined.
  absl::StatusOr<Resolved> ResolveRef(Server& server,
                                      const std::string& text) const;
  // The same for what may be run: the trust of the settings applies.
  absl::StatusOr<Resolved> ResolveTrusted(Server& server,
                                          const std::string& text) const;
  // Where this host keeps the signed moves that it has seen.
  absl::StatusOr<fs::path> SeenDirectory() const;

  // A command's last word: `report` with --json, and otherwise `text`, which is
  // for people (on stderr) or is the one line that a script wants (on stdout).
  absl::Status SayReport(const google::protobuf::Message& report,
                         absl::string_view text) const;
  absl::Status PrintReport(const google::protobuf::Message& report,
                           const std::string& line) const;

  bool json = false;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_CONTEXT_H_
