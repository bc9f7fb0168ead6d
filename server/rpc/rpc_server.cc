#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "base/text.h"
#include "modcast/v1/channels.grpc.pb.h"
#include "modcast/v1/modules.grpc.pb.h"
#include "proto/transport.h"
#include "server/rpc/channels.h"
#include "server/rpc/modules.h"
#include "server/rpc/stream_reactor.h"

namespace modcast {
namespace {

// Every call goes through here to its handler, so none can skip the token.
template <typename Handler>
class Gate {
 public:
  Gate(Handler& handler, Tokens& tokens, ThreadPool& pool)
      : handler_(handler), tokens_(tokens), pool_(pool) {}

  template <typename Request, typename Result>
  using Method = absl::StatusOr<Result> (Handler::*)(const Caller&,
                                                     const Request&);

  template <typename Request, typename Response>
  grpc::Status Unary(Method<Request, Response> method,
                     const grpc::ServerContext* context, const Request* request,
                     Response* response) {
    return ToGrpc([&]() -> absl::Status {
      ASSIGN_OR_RETURN(const Caller caller, Authenticate(*context));
      ASSIGN_OR_RETURN(*response, (handler_.*method)(caller, *request));
      return absl::OkStatus();
    }());
  }

  template <typename Request, typename Response>
  grpc::ServerWriteReactor<Response>* Stream(
      Method<Request, Producer<Response>> method,
      const grpc::CallbackServerContext* context, const Request* request) {
    return new StreamReactor<Response>(
        pool_,
        [=, this](
            std::function<void()> wake) -> absl::StatusOr<Producer<Response>> {
          ASSIGN_OR_RETURN(Caller caller, Authenticate(*context));
          caller.wake = std::move(wake);
          return (handler_.*method)(caller, *request);
        });
  }

 private:
  absl::StatusOr<Caller> Authenticate(const grpc::ServerContextBase& context) {
    const auto& headers = context.client_metadata();
    absl::string_view value;
    if (const auto it = headers.find(kAuthorizationHeader);
        it != headers.end()) {
      value = {it->second.data(), it->second.size()};
    }
    if (!absl::StartsWithIgnoreCase(value, kBearerPrefix)) {
      return absl::UnauthenticatedError(
          "the header 'authorization: Bearer TOKEN' is needed");
    }
    ASSIGN_OR_RETURN(
        Identity identity,
        tokens_.Authenticate(Trim(value.substr(kBearerPrefix.size()))));
    return Caller{.identity = std::move(identity), .peer = context.peer()};
  }

  Handler& handler_;
  Tokens& tokens_;
  ThreadPool& pool_;
};

// Streams use the callback API. Unary calls are short and use the database, so
// they take a thread each.
class ModulesService : public v1::Modules::WithCallbackMethod_Watch<
                           v1::Modules::WithCallbackMethod_GetSource<
                               v1::Modules::WithCallbackMethod_ReadDirectories<
                                   v1::Modules::Service>>> {
 public:
  explicit ModulesService(Gate<ModulesHandler> gate) : gate_(gate) {}

  grpc::Status Resolve(grpc::ServerContext* context,
                       const v1::ResolveRequest* request,
                       v1::ResolveResponse* response) override {
    return gate_.Unary(&ModulesHandler::Resolve, context, request, response);
  }
  grpc::Status FindSpec(grpc::ServerContext* context,
                        const v1::FindSpecRequest* request,
                        v1::FindSpecResponse* response) override {
    return gate_.Unary(&ModulesHandler::FindSpec, context, request, response);
  }
  grpc::Status WhoAmI(grpc::ServerContext* context,
                      const v1::WhoAmIRequest* request,
                      v1::WhoAmIResponse* response) override {
    return gate_.Unary(&ModulesHandler::WhoAmI, context, request, response);
  }
  grpc::ServerWriteReactor<v1::ResolveResponse>* Watch(
      grpc::CallbackServerContext* context,
      const v1::ResolveRequest* request) override {
    return gate_.Stream(&ModulesHandler::Watch, context, request);
  }
  grpc::ServerWriteReactor<v1::GetSourceResponse>* GetSource(
      grpc::CallbackServerContext* context,
      const v1::GetSourceRequest* request) override {
    return gate_.Stream(&ModulesHandler::GetSource, context, request);
  }
  grpc::ServerWriteReactor<v1::ReadDirectoriesResponse>* ReadDirectories(
      grpc::CallbackServerContext* context,
      const v1::ReadDirectoriesRequest* request) override {
    return gate_.Stream(&ModulesHandler::ReadDirectories, context, request);
  }

 private:
  Gate<ModulesHandler> gate_;
};

class ChannelsService
    : public v1::Channels::WithCallbackMethod_ListChannels<
          v1::Channels::WithCallbackMethod_ListMoves<v1::Channels::Service>> {
 public:
  explicit ChannelsService(Gate<ChannelsHandler> gate) : gate_(gate) {}

  grpc::Status FindMissing(grpc::ServerContext* context,
                           const v1::FindMissingRequest* request,
                           v1::FindMissingResponse* response) override {
    return gate_.Unary(&ChannelsHandler::FindMissing, context, request,
                       response);
  }
  grpc::Status Upload(grpc::ServerContext* context,
                      const v1::UploadRequest* request,
                      v1::UploadResponse* response) override {
    return gate_.Unary(&ChannelsHandler::Upload, context, request, response);
  }
  grpc::Status Commit(grpc::ServerContext* context,
                      const v1::CommitRequest* request,
                      v1::CommitResponse* response) override {
    return gate_.Unary(&ChannelsHandler::Commit, context, request, response);
  }
  grpc::ServerWriteReactor<v1::Move>* ListChannels(
      grpc::CallbackServerContext* context,
      const v1::ListChannelsRequest* request) override {
    return gate_.Stream(&ChannelsHandler::ListChannels, context, request);
  }
  grpc::ServerWriteReactor<v1::Move>* ListMoves(
      grpc::CallbackServerContext* context,
      const v1::ListMovesRequest* request) override {
    return gate_.Stream(&ChannelsHandler::ListMoves, context, request);
  }

 private:
  Gate<ChannelsHandler> gate_;
};

std::shared_ptr<grpc::ServerCredentials> Credentials(
    const RpcServerOptions& options) {
  if (options.certificate_chain.empty()) {
    return grpc::InsecureServerCredentials();
  }
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back(
      {options.private_key, options.certificate_chain});
  return grpc::SslServerCredentials(tls);
}

class GrpcServer : public RpcServer {
 public:
  GrpcServer(Store& store, Bundles& bundles)
      : modules_(store, bundles, moves_),
        channels_(store, bundles, moves_),
        modules_service_({modules_, store.tokens(), pool_}),
        channels_service_({channels_, store.tokens(), pool_}) {}

  ~GrpcServer() override {
    if (!server_) return;
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(std::chrono::system_clock::now() +
                      std::chrono::seconds(1));
  }

  absl::Status Listen(const RpcServerOptions& options) {
    constexpr int kPingIdleClientsMs = 60'000;
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // By default a second server would share the port without a word.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIdleClientsMs);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    // Half the promised interval leaves room for jitter.
    builder.AddChannelArgument(
        GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
        kMinPingIntervalMs / 2);
    builder.AddListeningPort(options.address.ToString(), Credentials(options),
                             &port_);
    builder.RegisterService(&modules_service_);
    builder.RegisterService(&channels_service_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", options.address.ToString(),
                       options.certificate_chain.empty()
                           ? ""
                           : "; are the certificate and key a pair, in PEM?"));
    }
    for (const char* service : {v1::Modules::service_full_name(),
                                v1::Channels::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    return absl::OkStatus();
  }

  int port() const override { return port_; }

 private:
  MoveSignal moves_;
  ModulesHandler modules_;
  ChannelsHandler channels_;
  // More threads than cores, since producers wait for the disk and each other.
  ThreadPool pool_{4 * UsableCores()};
  ModulesService modules_service_;
  ChannelsService channels_service_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const RpcServerOptions& options, Store& store, Bundles& bundles) {
  auto server = std::make_unique<GrpcServer>(store, bundles);
  RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace modcast
