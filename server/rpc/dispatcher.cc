#include "server/rpc/dispatcher.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "proto/transport.h"
#include "release/limits.h"
#include "server/log/log.h"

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

// gRPC writes "ipv4:10.0.0.1:80", "ipv6:%5B::1%5D:80" and, with a zone,
// "ipv6:%5Bfe80::1%252%5D:80".
std::string PeerAddress(const grpc::ServerContextBase& context) {
  const std::string uri = context.peer();
  absl::string_view rest = uri;
  if (!absl::ConsumePrefix(&rest, "ipv6:%5B"))
    return std::string(absl::StripPrefix(rest, "ipv4:"));
  return absl::StrCat("[", rest.substr(0, rest.find('%')), "]",
                      rest.substr(rest.rfind(':')));
}

}  // namespace

void Dispatcher::Tend() {
  services_.metrics.CountStalled(buffer_.EndStalled() +
                                 watch_buffer_.EndStalled());
  {
    const absl::MutexLock lock(&mu_);
    if (absl::Now() < next_expiry_) return;
    next_expiry_ = absl::InfiniteFuture();
  }
  signals_.NotifyAll();
}

void Dispatcher::Close() {
  calls_.Close();
  signals_.NotifyAll();
}

absl::Status Dispatcher::MayWait(const Call& call) {
  const absl::MutexLock lock(&mu_);
  next_expiry_ = std::min(next_expiry_, call.caller.identity.expires);
  return calls_.CheckOpen();
}

std::shared_ptr<void> Dispatcher::AdmitOrCancel(
    const char* name, grpc::ServerContextBase& context) {
  const auto call =
      Arrive(name, Permission::kRead, &context, {.heavy_calls = 1});
  const absl::Status status = Admit(*call);
  if (status.ok())
    return {nullptr, [this, call](void*) { End(*call, absl::OkStatus()); }};
  const grpc::Status refusal = End(*call, status);
  grpc_call_cancel_with_status(
      context.c_call(), static_cast<grpc_status_code>(refusal.error_code()),
      refusal.error_message().c_str(), nullptr);
  return nullptr;
}

std::shared_ptr<Dispatcher::Call> Dispatcher::Arrive(
    const char* name, Permission permission, grpc::ServerContextBase* context,
    const OpenCalls::Load& load) {
  std::shared_ptr<Call> call(
      new Call{name, permission, context, {calls_, load}});
  call->arrival = call->entry.Arrive();
  return call;
}

absl::Status Dispatcher::Admit(Call& call) {
  RETURN_IF_ERROR(call.arrival);
  const grpc::ServerContextBase& context = *call.context;
  Caller& caller = call.caller;
  const std::string peer = PeerAddress(context);
  caller.peer = proxies_.Origin(peer, Header(context, kForwardedForHeader));
  caller.host =
      Printable(Header(context, kHostHeader).substr(0, kMaxHostNameSize));
  caller.inspecting = !Header(context, kInspectHeader).empty();
  RETURN_IF_ERROR(Authenticate(call));
  acceptor_.Welcome(peer);
  return call.entry.ChargeTo(caller.identity.name);
}

absl::Status Dispatcher::Authenticate(Call& call) {
  Caller& caller = call.caller;
  const absl::string_view authorization =
      Header(*call.context, kAuthorizationHeader);
  if (!absl::StartsWithIgnoreCase(authorization, kBearerPrefix)) {
    return Unauthenticated(
        "the header 'authorization: Bearer TOKEN' is needed");
  }
  ASSIGN_OR_RETURN(
      caller.identity,
      services_.store.tokens().Authenticate(
          Trim(authorization.substr(kBearerPrefix.size())), caller.asked));
  return caller.identity.Check(call.permission);
}

grpc::Status Dispatcher::End(Call& call, const absl::Status& status) {
  call.entry.Leave();
  services_.metrics.CountCall(call.name, status.code(),
                              absl::Now() - call.start);
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
    AuditRecord record = call.caller.Record("denied");
    record.release = YankedRelease(status);
    if (record.release) {
      call.context->AddTrailingMetadata(kYankedTrailer, record.release->Hex());
    }
    record.detail = absl::StrCat(call.name, ": ", status.message());
    services_.audit_writer.AddRefusal(std::move(record));
  } else if (absl::IsInternal(status) || absl::IsDataLoss(status)) {
    LogError(status.message(),
             {{"method", call.name}, {"peer", call.caller.peer}});
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message())};
}

}  // namespace modcast
