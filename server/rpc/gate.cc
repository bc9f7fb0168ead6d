#include "server/rpc/gate.h"

#include <iterator>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "proto/transport.h"
#include "server/log.h"

namespace modcast {
namespace {

// The last header of this name, or "".
absl::string_view Header(const grpc::ServerContextBase& context,
                         const char* name) {
  const auto [first, end] = context.client_metadata().equal_range(name);
  if (first == end) return {};
  const grpc::string_ref& value = std::prev(end)->second;
  return {value.data(), value.size()};
}

// gRPC writes "ipv4:10.0.0.1:80" and "ipv6:%5B::1%5D:80".
std::string PeerAddress(const grpc::ServerContextBase& context) {
  const std::string uri = context.peer();
  return absl::StrReplaceAll(
      absl::StripPrefix(absl::StripPrefix(uri, "ipv4:"), "ipv6:"),
      {{"%5B", "["}, {"%5D", "]"}});
}

}  // namespace

std::shared_ptr<Gate::Call> Gate::Arrive(const char* name,
                                         Permission permission,
                                         const grpc::ServerContextBase* context,
                                         size_t request_size) {
  const OpenCalls::Load load{
      .heavy_calls = permission != Permission::kRead,
      .request_bytes = static_cast<int64_t>(request_size)};
  std::shared_ptr<Call> call(
      new Call{name, permission, context, {calls_, load}});
  call->arrival = call->entry.Arrive();
  return call;
}

absl::Status Gate::Admit(Call& call) {
  RETURN_IF_ERROR(call.arrival);
  const grpc::ServerContextBase& context = *call.context;
  Caller& caller = call.caller;
  caller.peer = proxies_.Origin(PeerAddress(context),
                                Header(context, kForwardedForHeader));
  caller.host =
      Printable(Header(context, kHostHeader).substr(0, kMaxHostNameSize));
  caller.inspecting = !Header(context, kInspectHeader).empty();
  RETURN_IF_ERROR(Authenticate(call));
  return call.entry.ChargeTo(caller.identity.name);
}

absl::Status Gate::Authenticate(Call& call) {
  Caller& caller = call.caller;
  const absl::string_view authorization =
      Header(*call.context, kAuthorizationHeader);
  if (!absl::StartsWithIgnoreCase(authorization, kBearerPrefix)) {
    return absl::UnauthenticatedError(
        "the header 'authorization: Bearer TOKEN' is needed");
  }
  ASSIGN_OR_RETURN(caller.identity,
                   services_.store.tokens().Authenticate(
                       Trim(authorization.substr(kBearerPrefix.size()))));
  return caller.identity.Check(call.permission);
}

grpc::Status Gate::End(Call& call, const absl::Status& status) {
  call.entry.Leave();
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
