#include "client/remote/server.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>

#include <atomic>
#include <utility>

#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "modcast/v1/admin.grpc.pb.h"
#include "modcast/v1/audit.grpc.pb.h"
#include "modcast/v1/channels.grpc.pb.h"
#include "modcast/v1/modules.grpc.pb.h"
#include "proto/transport.h"
#include "release/limits.h"

namespace modcast {
namespace {

struct Connection {
  size_t address;  // Its position among the servers.
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<v1::Modules::Stub> modules;
  std::unique_ptr<v1::Channels::Stub> channels;
  std::unique_ptr<v1::Audit::Stub> audit;
  std::unique_ptr<v1::Admin::Stub> admin;
  std::atomic<bool> has_answered = false;
};

std::shared_ptr<Connection> NewConnection(const Access& access,
                                          size_t address) {
  constexpr int kConnectTimeoutMs = 5000;
  constexpr int kPingTimeoutMs = 10'000;
  grpc::ChannelArguments arguments;
  // A channel shares no socket, and so no back-off, with those before it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // An agent serves many processes; no one's proxy variables speak for all.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Despite its name, this is how long a connection may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // Transfers have no deadline. Pings notice a server that hangs.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kMinPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Without probing the connection's window stays at 64 kB, whatever the
  // streams' windows are.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 1);
  arguments.SetMaxReceiveMessageSize(kMaxEncodingSize + kChunkSize);

  const ServerAddress& server = access.servers[address];
  const auto channel = grpc::CreateCustomChannel(
      "dns:///" + server.address.ToString(),
      server.tls
          ? grpc::SslCredentials({.pem_root_certs = access.ca_certificates})
          : grpc::InsecureChannelCredentials(),
      arguments);
  return std::shared_ptr<Connection>(
      new Connection{address, channel, v1::Modules::NewStub(channel),
                     v1::Channels::NewStub(channel),
                     v1::Audit::NewStub(channel), v1::Admin::NewStub(channel)});
}

bool IsOutage(const grpc::Status& status) {
  return status.error_code() == grpc::UNAVAILABLE ||
         status.error_code() == grpc::DEADLINE_EXCEEDED ||
         status.error_code() == grpc::CANCELLED;
}

// The part of gRPC's long message that says what happened.
std::string OutageReason(const grpc::Status& status) {
  const std::string& text = status.error_message();
  if (status.error_code() == grpc::DEADLINE_EXCEEDED)
    return "no answer in time";
  if (absl::StrContains(text, "DNS resolution")) return "the name is unknown";
  if (absl::StrContains(text, "andshake") ||
      absl::StrContains(text, "Peer name")) {
    return "TLS failed: check MODCAST_CA_FILE and the certificate's names";
  }
  if (absl::StrContains(text, "failed to connect") &&
      (absl::StrContains(text, "Socket closed") ||
       absl::StrContains(text, "reset by peer"))) {
    return "it hung up; if it has TLS, put https:// before its address";
  }
  const size_t colon = text.rfind(": ");
  return colon == std::string::npos ? text : text.substr(colon + 2);
}

absl::Status Translate(const grpc::Status& status, const Access& access) {
  if (IsOutage(status)) {
    return absl::UnavailableError(absl::StrCat("cannot reach the server at ",
                                               access.Describe(), " (",
                                               OutageReason(status), ")"));
  }
  if (status.error_code() == grpc::UNAUTHENTICATED) {
    return absl::UnauthenticatedError(absl::StrCat(
        "the server at ", access.Describe(), " refused: ",
        status.error_message(), "; check MODCAST_TOKEN or MODCAST_TOKEN_FILE"));
  }
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

}  // namespace

class Server::Transport {
 public:
  Transport(const Access& access, CallerOptions options)
      : access_(access), options_(std::move(options)) {}

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Unary(
      std::unique_ptr<Stub> Connection::* stub,
      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                   Response*),
      const Request& request,
      absl::Duration timeout = absl::InfiniteDuration()) {
    Response response;
    RETURN_IF_ERROR(Call(
        timeout, [&](Connection& connection, grpc::ClientContext& context) {
          return Attempt{
              (*(connection.*stub).*method)(&context, request, &response)};
        }));
    return response;
  }

  template <typename Stub, typename Request, typename Response>
  absl::Status Stream(std::unique_ptr<Stub> Connection::* stub,
                      std::unique_ptr<grpc::ClientReader<Response>> (
                          Stub::*method)(grpc::ClientContext*, const Request&),
                      const Request& request, Reader<Response> read) {
    absl::Status reading;
    const absl::Status status = Call(
        absl::InfiniteDuration(),
        [&](Connection& connection, grpc::ClientContext& context) {
          const auto stream = (*(connection.*stub).*method)(&context, request);
          bool delivered = false;
          for (Response message; reading.ok() && stream->Read(&message);) {
            delivered = true;
            reading = read(message);
          }
          if (!reading.ok()) context.TryCancel();
          const grpc::Status finished = stream->Finish();
          return Attempt{reading.ok() ? finished : grpc::Status::OK, delivered};
        });
    return reading.ok() ? status : reading;
  }

  void Open() {
    const std::shared_ptr<Connection> connection = Current();
    grpc::Channel& channel = *connection->channel;
    const auto deadline = absl::ToChronoTime(absl::Now() + kLookupTimeout);
    for (auto state = channel.GetState(/*try_to_connect=*/true);
         state != GRPC_CHANNEL_READY; state = channel.GetState(false)) {
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE ||
          !channel.WaitForStateChange(state, deadline)) {
        return Drop(connection);
      }
    }
    // By the first call it may be old, and then deserves a second try.
    connection->has_answered = true;
  }

 private:
  struct Attempt {
    grpc::Status status;
    bool delivered = false;  // If so, a second try would repeat messages.
  };

  // Tries each address on a new connection before it gives up. A connection
  // that failed is never used again, so a server that is back is seen at once.
  absl::Status Call(
      absl::Duration timeout,
      absl::FunctionRef<Attempt(Connection&, grpc::ClientContext&)> call) {
    const absl::Time deadline = absl::Now() + timeout;
    size_t addresses_left = access_.servers.size();
    while (true) {
      const std::shared_ptr<Connection> connection = Current();
      const bool is_new = !connection->has_answered;
      grpc::ClientContext context;
      context.AddMetadata(kAuthorizationHeader,
                          absl::StrCat(kBearerPrefix, access_.token));
      context.AddMetadata(kHostHeader, options_.host);
      if (options_.inspecting) context.AddMetadata(kInspectHeader, "1");
      if (timeout != absl::InfiniteDuration()) {
        // An old connection may be dead in silence; leave time for a new one.
        const auto share = static_cast<int64_t>(addresses_left + !is_new);
        const absl::Time now = absl::Now();
        context.set_deadline(
            absl::ToChronoTime(now + (deadline - now) / share));
      }
      const Attempt attempt = call(*connection, context);
      if (!IsOutage(attempt.status)) {
        connection->has_answered = true;
        return Translate(attempt.status, access_);
      }
      Drop(connection);
      if (attempt.delivered || (is_new && --addresses_left == 0) ||
          absl::Now() >= deadline) {
        return Translate(attempt.status, access_);
      }
    }
  }

  std::shared_ptr<Connection> Current() {
    const absl::MutexLock lock(&mu_);
    if (!connection_) connection_ = NewConnection(access_, next_address_);
    return connection_;
  }

  void Drop(const std::shared_ptr<Connection>& failed) {
    const absl::MutexLock lock(&mu_);
    if (connection_ != failed) return;
    connection_ = nullptr;
    next_address_ = (failed->address + 1) % access_.servers.size();
  }

  const Access& access_;
  const CallerOptions options_;
  absl::Mutex mu_;
  std::shared_ptr<Connection> connection_ ABSL_GUARDED_BY(mu_);
  size_t next_address_ ABSL_GUARDED_BY(mu_) = 0;
};

Server::Server(Access access, CallerOptions options)
    : access_(std::move(access)),
      transport_(std::make_unique<Transport>(access_, std::move(options))) {}

Server::~Server() = default;

void Server::Connect() { transport_->Open(); }

absl::StatusOr<v1::ResolveResponse> Server::Resolve(
    const v1::ResolveRequest& request, absl::Duration timeout) {
  return transport_->Unary(&Connection::modules, &v1::Modules::Stub::Resolve,
                           request, timeout);
}

absl::Status Server::Watch(const v1::ResolveRequest& request,
                           Reader<v1::ResolveResponse> read) {
  return transport_->Stream(&Connection::modules, &v1::Modules::Stub::Watch,
                            request, read);
}

absl::StatusOr<v1::FindSpecResponse> Server::FindSpec(
    const v1::FindSpecRequest& request) {
  return transport_->Unary(&Connection::modules, &v1::Modules::Stub::FindSpec,
                           request, kLookupTimeout);
}

absl::StatusOr<v1::PredictResponse> Server::Predict(
    const v1::PredictRequest& request) {
  return transport_->Unary(&Connection::modules, &v1::Modules::Stub::Predict,
                           request, kLookupTimeout);
}

absl::StatusOr<v1::WhoAmIResponse> Server::WhoAmI() {
  return transport_->Unary(&Connection::modules, &v1::Modules::Stub::WhoAmI,
                           v1::WhoAmIRequest(), kLookupTimeout);
}

absl::Status Server::GetSource(const v1::GetSourceRequest& request,
                               Reader<v1::GetSourceResponse> read) {
  return transport_->Stream(&Connection::modules, &v1::Modules::Stub::GetSource,
                            request, read);
}

absl::Status Server::ReadDirectories(const v1::ReadDirectoriesRequest& request,
                                     Reader<v1::ReadDirectoriesResponse> read) {
  return transport_->Stream(&Connection::modules,
                            &v1::Modules::Stub::ReadDirectories, request, read);
}

absl::StatusOr<v1::FindMissingResponse> Server::FindMissing(
    const v1::FindMissingRequest& request) {
  return transport_->Unary(&Connection::channels,
                           &v1::Channels::Stub::FindMissing, request);
}

absl::Status Server::Upload(const v1::UploadRequest& request) {
  return transport_
      ->Unary(&Connection::channels, &v1::Channels::Stub::Upload, request)
      .status();
}

absl::Status Server::Commit(const v1::CommitRequest& request) {
  return transport_
      ->Unary(&Connection::channels, &v1::Channels::Stub::Commit, request)
      .status();
}

absl::Status Server::ListChannels(Reader<v1::Move> read) {
  return transport_->Stream(&Connection::channels,
                            &v1::Channels::Stub::ListChannels,
                            v1::ListChannelsRequest(), read);
}

absl::Status Server::ListMoves(const v1::ListMovesRequest& request,
                               Reader<v1::Move> read) {
  return transport_->Stream(&Connection::channels,
                            &v1::Channels::Stub::ListMoves, request, read);
}

absl::StatusOr<v1::YankResponse> Server::Yank(const v1::YankRequest& request) {
  return transport_->Unary(&Connection::channels, &v1::Channels::Stub::Yank,
                           request);
}

absl::StatusOr<v1::ReportResponse> Server::Report(
    const v1::ReportRequest& request) {
  return transport_->Unary(&Connection::audit, &v1::Audit::Stub::Report,
                           request);
}

absl::Status Server::Search(const v1::SearchRequest& request,
                            Reader<v1::SearchResponse> read) {
  return transport_->Stream(&Connection::audit, &v1::Audit::Stub::Search,
                            request, read);
}

absl::StatusOr<v1::GetExtentResponse> Server::GetExtent() {
  return transport_->Unary(&Connection::audit, &v1::Audit::Stub::GetExtent,
                           v1::GetExtentRequest(), kLookupTimeout);
}

absl::Status Server::ListUnused(const v1::ListUnusedRequest& request,
                                Reader<v1::Unused> read) {
  return transport_->Stream(&Connection::audit, &v1::Audit::Stub::ListUnused,
                            request, read);
}

absl::StatusOr<std::vector<v1::Host>> Server::ListHosts() {
  std::vector<v1::Host> hosts;
  const auto keep = [&](const v1::Host& host) {
    hosts.push_back(host);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      transport_->Stream(&Connection::audit, &v1::Audit::Stub::ListHosts,
                         v1::ListHostsRequest(), Reader<v1::Host>(keep)));
  return hosts;
}

absl::StatusOr<v1::CreateTokenResponse> Server::CreateToken(
    const v1::CreateTokenRequest& request) {
  return transport_->Unary(&Connection::admin, &v1::Admin::Stub::CreateToken,
                           request);
}

absl::Status Server::ListTokens(Reader<v1::Token> read) {
  return transport_->Stream(&Connection::admin, &v1::Admin::Stub::ListTokens,
                            v1::ListTokensRequest(), read);
}

absl::Status Server::RevokeToken(const v1::RevokeTokenRequest& request) {
  return transport_
      ->Unary(&Connection::admin, &v1::Admin::Stub::RevokeToken, request)
      .status();
}

absl::StatusOr<v1::CollectResponse> Server::Collect(
    const v1::CollectRequest& request) {
  return transport_->Unary(&Connection::admin, &v1::Admin::Stub::Collect,
                           request);
}

absl::Status Server::Backup(Reader<v1::BackupResponse> read) {
  return transport_->Stream(&Connection::admin, &v1::Admin::Stub::Backup,
                            v1::BackupRequest(), read);
}

}  // namespace modcast
