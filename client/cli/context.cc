#include "client/cli/context.h"

#include <utility>

#include "base/console.h"
#include "client/cache/cache_layout.h"
#include "client/cli/output.h"
#include "client/settings/cache_directory.h"

namespace modcast {

absl::StatusOr<fs::path> Context::SeenDirectory() const {
  ASSIGN_OR_RETURN(const fs::path cache,
                   ChooseCacheDirectory(settings, environment));
  return CacheLayout(cache).seen_moves();
}

absl::StatusOr<std::unique_ptr<Server>> Context::OpenServer(
    bool inspecting) const {
  if (settings.offline) {
    return FailedPrecondition(
        "this command needs the server, but MODCAST_OFFLINE is set");
  }
  ASSIGN_OR_RETURN(Access access, settings.LoadAccess());
  return std::make_unique<Server>(
      std::move(access),
      CallerOptions{.host = settings.host, .inspecting = inspecting});
}

absl::StatusOr<Ref> Context::RefOrChannel(const std::string& text) const {
  return text.empty() ? settings.channel : Ref::Parse(text);
}

absl::StatusOr<Resolved> Context::ResolveRef(Server& server,
                                             const std::string& text) const {
  ASSIGN_OR_RETURN(const Ref ref, RefOrChannel(text));
  return Resolve(server, ref, {.host = settings.host});
}

absl::StatusOr<Resolved> Context::ResolveTrusted(
    Server& server, const std::string& text) const {
  const Trust& trust = server.access().trust;
  if (trust.empty()) return ResolveRef(server, text);
  ASSIGN_OR_RETURN(const Ref ref, RefOrChannel(text));
  ASSIGN_OR_RETURN(const fs::path seen, SeenDirectory());
  Verifier verifier({trust, seen});
  return Resolve(server, ref, {.host = settings.host, .verifier = &verifier});
}

absl::Status Context::SayReport(const google::protobuf::Message& report,
                                absl::string_view text) const {
  json ? PrintJson(report) : Say(text);
  return absl::OkStatus();
}

absl::Status Context::PrintReport(const google::protobuf::Message& report,
                                  const std::string& line) const {
  json ? PrintJson(report) : PrintBytes(line + "\n");
  return absl::OkStatus();
}

}  // namespace modcast
