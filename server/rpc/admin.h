#ifndef MODCAST_SERVER_RPC_ADMIN_H_
#define MODCAST_SERVER_RPC_ADMIN_H_

#include "modcast/v1/admin.pb.h"
#include "server/rpc/caller.h"
#include "server/rpc/producer.h"
#include "server/rpc/signals.h"
#include "server/services/services.h"

namespace modcast {

// Answers service Admin, as admin.proto specifies. Thread-safe.
class AdminHandler {
 public:
  AdminHandler(const Services& services, Signals& signals)
      : services_(services), signals_(signals) {}

  absl::StatusOr<v1::CreateTokenResponse> CreateToken(
      const Caller& caller, const v1::CreateTokenRequest& request);
  absl::StatusOr<Producer<v1::Token>> ListTokens(
      const Caller& caller, const v1::ListTokensRequest& request);
  absl::StatusOr<v1::RevokeTokenResponse> RevokeToken(
      const Caller& caller, const v1::RevokeTokenRequest& request);
  absl::StatusOr<v1::CollectResponse> Collect(
      const Caller& caller, const v1::CollectRequest& request);
  absl::StatusOr<Producer<v1::BackupResponse>> Backup(
      const Caller& caller, const v1::BackupRequest& request);

 private:
  const Services services_;
  Signals& signals_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_ADMIN_H_
