#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "modcast/v1/admin.grpc.pb.h"
#include "proto/conversions.h"
#include "release/limits.h"
#include "server/rpc/service.h"
#include "server/store/collector.h"

namespace modcast {
namespace {

class AdminService
    : public DispatchedService<v1::Admin::WithCallbackMethod_ListTokens<
          v1::Admin::WithCallbackMethod_Backup<v1::Admin::Service>>> {
 public:
  using DispatchedService::DispatchedService;

  MODCAST_UNARY(kAdmin, CreateToken)
  MODCAST_UNARY(kAdmin, RevokeToken)
  MODCAST_UNARY(kAdmin, Collect)
  MODCAST_STREAM(kAdmin, ListTokens, v1::ListTokensRequest, v1::Token)
  MODCAST_STREAM(kAdmin, Backup, v1::BackupRequest, v1::BackupResponse)

 private:
  absl::StatusOr<v1::CreateTokenResponse> OnCreateToken(
      const Caller& caller, const v1::CreateTokenRequest& request) {
    const v1::Token& wanted = request.token();
    Identity token{
        .name = wanted.name(),
        .role = absl::AsciiStrToLower(wanted.role()),
        .channels = {wanted.channels().begin(), wanted.channels().end()},
        .distributions = {wanted.distributions().begin(),
                          wanted.distributions().end()}};
    if (wanted.has_expires()) token.expires = FromProto(wanted.expires());
    v1::CreateTokenResponse response;
    response.set_secret(Tokens::NewSecret());
    RETURN_IF_ERROR(store_.tokens().Create(token, response.secret(),
                                           caller.AuthorOf("token")));
    return response;
  }

  absl::StatusOr<Producer<v1::Token>> OnListTokens(
      const Caller& /*caller*/, const v1::ListTokensRequest& /*request*/) {
    ASSIGN_OR_RETURN(const std::vector<Identity> tokens,
                     store_.tokens().List());
    std::vector<v1::Token> messages;
    for (const Identity& token : tokens) {
      v1::Token& message = messages.emplace_back();
      message.set_name(token.name);
      message.set_role(token.role);
      message.mutable_channels()->Add(token.channels.begin(),
                                      token.channels.end());
      message.mutable_distributions()->Add(token.distributions.begin(),
                                           token.distributions.end());
      if (token.expires != absl::InfiniteFuture())
        *message.mutable_expires() = ToProto(token.expires);
      *message.mutable_created() = ToProto(token.created);
      message.set_revoked(token.revoked);
    }
    return ProduceAll(std::move(messages));
  }

  absl::StatusOr<v1::RevokeTokenResponse> OnRevokeToken(
      const Caller& caller, const v1::RevokeTokenRequest& request) {
    RETURN_IF_ERROR(
        store_.tokens().Revoke(request.name(), caller.AuthorOf("token")));
    signals_.CatchUp();
    return v1::RevokeTokenResponse();
  }

  absl::StatusOr<v1::CollectResponse> OnCollect(
      const Caller& caller, const v1::CollectRequest& request) {
    if (request.keep_moves() < 0)
      return Invalid("the number of moves is negative");
    CollectOptions options{.keep_moves = request.keep_moves(),
                           .dry_run = request.dry_run()};
    if (request.has_keep_since())
      options.keep_since = FromProto(request.keep_since());
    ASSIGN_OR_RETURN(const Collected collected,
                     modcast::Collect(store_.database(), options,
                                      caller.AuthorOf("collect")));
    v1::CollectResponse response;
    for (const Digest& id : collected.releases) response.add_releases(id.Hex());
    response.set_freed_bytes(collected.freed_bytes);
    return response;
  }

  absl::StatusOr<Producer<v1::BackupResponse>> OnBackup(
      const Caller& caller, const v1::BackupRequest& /*request*/) {
    RETURN_IF_ERROR(
        services_.audit_writer.Add(NewRecord{.record = caller.Record("backup")})
            .get());
    ASSIGN_OR_RETURN(File snapshot, store_.database().Snapshot());
    ASSIGN_OR_RETURN(const uint64_t size, snapshot.Size());
    return [file = std::make_shared<File>(std::move(snapshot)), size,
            offset = uint64_t{0}](
               v1::BackupResponse& out) mutable -> absl::StatusOr<Produced> {
      if (offset == size) return Produced::kEnd;
      ASSIGN_OR_RETURN(
          *out.mutable_data(),
          file->ReadAt(offset, std::min<uint64_t>(kChunkSize, size - offset)));
      offset += out.data().size();
      return Produced::kMessage;
    };
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewAdminService(Dispatcher& dispatcher) {
  return std::make_unique<AdminService>(dispatcher);
}

}  // namespace modcast
