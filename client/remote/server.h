#ifndef MODCAST_CLIENT_REMOTE_SERVER_H_
#define MODCAST_CLIENT_REMOTE_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "client/settings/settings.h"
#include "modcast/v1/admin.pb.h"
#include "modcast/v1/audit.pb.h"
#include "modcast/v1/channels.pb.h"
#include "modcast/v1/modules.pb.h"

namespace modcast {

struct CallerOptions {
  std::string host;  // This host's name, for the audit log.
  // Whether releases are to be looked at, not run: then yanks refuse nothing.
  bool inspecting = false;
};

// The client's side of the API that proto/ specifies. It connects on first use,
// fails over between addresses, and waits out a short outage (failover.h); one
// that lasts gives Unavailable. A stream that is cut goes on with no repeat or
// gap, except Watch, Backup and the bundles of GetSource, which give
// Unavailable once they have shown a message. Thread-safe.
class Server {
 public:
  // Is shown each message of a stream. An error cancels the stream.
  template <typename Message>
  using Reader = absl::FunctionRef<absl::Status(const Message&)>;

  static constexpr absl::Duration kLookupTimeout = absl::Seconds(10);

  Server(Access access, CallerOptions options);
  ~Server();

  const Access& access() const { return access_; }

  absl::StatusOr<v1::ResolveResponse> Resolve(const v1::ResolveRequest& request,
                                              absl::Duration timeout);
  absl::Status Watch(const v1::ResolveRequest& request,
                     Reader<v1::ResolveResponse> read);
  absl::StatusOr<v1::FindSpecResponse> FindSpec(
      const v1::FindSpecRequest& request);
  absl::StatusOr<v1::PredictResponse> Predict(
      const v1::PredictRequest& request);
  absl::StatusOr<v1::WhoAmIResponse> WhoAmI();
  absl::Status GetSource(const v1::GetSourceRequest& request,
                         Reader<v1::GetSourceResponse> read);
  absl::Status ReadDirectories(const v1::ReadDirectoriesRequest& request,
                               Reader<v1::ReadDirectoriesResponse> read);

  absl::StatusOr<v1::FindMissingResponse> FindMissing(
      const v1::FindMissingRequest& request);
  absl::Status Upload(const v1::UploadRequest& request);
  absl::Status Commit(const v1::CommitRequest& request);
  absl::StatusOr<v1::YankResponse> Yank(const v1::YankRequest& request);
  absl::StatusOr<std::vector<v1::Move>> ListChannels();
  absl::StatusOr<std::vector<v1::Move>> ListMoves(
      const v1::ListMovesRequest& request);

  absl::StatusOr<v1::ReportResponse> Report(const v1::ReportRequest& request);
  absl::Status Search(const v1::SearchRequest& request,
                      Reader<v1::SearchResponse> read);
  absl::StatusOr<v1::GetExtentResponse> GetExtent();
  absl::StatusOr<std::vector<v1::Unused>> ListUnused(
      const v1::ListUnusedRequest& request);
  absl::StatusOr<std::vector<v1::Host>> ListHosts();

  absl::StatusOr<v1::CreateTokenResponse> CreateToken(
      const v1::CreateTokenRequest& request);
  absl::StatusOr<std::vector<v1::Token>> ListTokens();
  absl::Status RevokeToken(const v1::RevokeTokenRequest& request);
  absl::StatusOr<v1::CollectResponse> Collect(
      const v1::CollectRequest& request);
  absl::Status Backup(Reader<v1::BackupResponse> read);

 private:
  class Transport;  // Keeps gRPC's headers out of this one.

  const Access access_;
  const std::unique_ptr<Transport> transport_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_SERVER_H_
