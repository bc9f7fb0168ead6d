#include "server/rpc/gate.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "proto/transport.h"
#include "server/log.h"

namespace modcast {
namespace {

absl::string_view Header(const grpc::ServerContextBase& context,
                         const char* name) {
  const auto& headers = context.client_metadata();
  const auto it = headers.find(name);
  if (it == headers.end()) return {};
  return {it->second.data(), it->second.size()};
}

// gRPC writes "ipv4:10.0.0.1:80" and "ipv6:%5B::1%5D:80".
std::string PeerAddress(const grpc::ServerContextBase& context) {
  const std::string uri = context.peer();
  return absl::StrReplaceAll(
      absl::StripPrefix(absl::StripPrefix(uri, "ipv4:"), "ipv6:"),
      {{"%5B", "["}, {"%5D", "]"}});
}

}  // namespace

absl::Status Gate::Authenticate(Call& call) {
  const grpc::ServerContextBase& context = *call.context;
  Caller& caller = call.caller;
  caller.peer = PeerAddress(context);
  caller.host =
      Printable(Header(context, kHostHeader).substr(0, kMaxHostNameSize));
  caller.inspecting = !Header(context, kInspectHeader).empty();
  const absl::string_view authorization = Header(context, kAuthorizationHeader);
  if (!absl::StartsWithIgnoreCase(authorization, kBearerPrefix)) {
    return absl::UnauthenticatedError(
        "the header 'authorization: Bearer TOKEN' is needed");
  }
  ASSIGN_OR_RETURN(caller.identity,
                   services_.store.tokens().Authenticate(
                       Trim(authorization.substr(kBearerPrefix.size()))));
  return caller.identity.Check(call.permission);
}

grpc::Status Gate::End(const Call& call, const absl::Status& status) {
  services_.metrics.CountCall(call.name, status.code(),
                              absl::Now() - call.start);
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
    AuditRecord record = call.caller.Record("denied");
    record.release = RefusedRelease(status);
    record.detail = absl::StrCat(call.name, ": ", status.message());
    services_.recorder.AddRefusal(std::move(record));
  } else if (absl::IsInternal(status) || absl::IsDataLoss(status)) {
    LogError(status.message(),
             {{"method", call.name}, {"peer", call.caller.peer}});
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

}  // namespace modcast
