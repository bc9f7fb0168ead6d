#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>
#include <vector>

#include "modcast/v1/admin.grpc.pb.h"
#include "modcast/v1/audit.grpc.pb.h"
#include "modcast/v1/channels.grpc.pb.h"
#include "modcast/v1/modules.grpc.pb.h"
#include "proto/transport.h"
#include "server/rpc/admin.h"
#include "server/rpc/audit.h"
#include "server/rpc/channels.h"
#include "server/rpc/dispatcher.h"
#include "server/rpc/modules.h"
#include "server/rpc/reflection_guard.h"
#include "server/tls/grpc_credentials.h"

namespace modcast {
namespace {

// Streams, and the unary calls that every host makes, use the callback API. The
// other unary calls are few and may be long, so they take a thread each.
#define MODCAST_BRIEF(permission, Name)                                   \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext* context,    \
                                 const v1::Name##Request* request,        \
                                 v1::Name##Response* response) override { \
    return dispatcher_.Brief(                                             \
        #Name, Permission::permission, context, *request,                 \
        [=, this](const Caller& caller, const auto& done) {               \
          auto result = handler_.Name(caller, *request);                  \
          if (result.ok()) *response = std::move(*result);                \
          done(result.status());                                          \
        });                                                               \
  }
#define MODCAST_UNARY(permission, Name)                                   \
  grpc::Status Name(grpc::ServerContext* context,                         \
                    const v1::Name##Request* request,                     \
                    v1::Name##Response* response) override {              \
    return dispatcher_.Unary(#Name, Permission::permission, handler_,     \
                             &Handler::Name, context, request, response); \
  }
#define MODCAST_STREAM(permission, Name, Request, Response)                    \
  grpc::ServerWriteReactor<Response>* Name(                                    \
      grpc::CallbackServerContext* context, const Request* request) override { \
    return dispatcher_.Stream(#Name, Permission::permission, handler_,         \
                              &Handler::Name, context, request);               \
  }

class ModulesService
    : public v1::Modules::WithCallbackMethod_Watch<
          v1::Modules::WithRawCallbackMethod_GetSource<
              v1::Modules::WithCallbackMethod_ReadDirectories<
                  v1::Modules::WithCallbackMethod_Resolve<
                      v1::Modules::WithCallbackMethod_FindSpec<
                          v1::Modules::WithCallbackMethod_Predict<
                              v1::Modules::WithCallbackMethod_WhoAmI<
                                  v1::Modules::Service>>>>>>> {
 public:
  ModulesService(Dispatcher& dispatcher, const Services& services,
                 Signals& signals)
      : dispatcher_(dispatcher), handler_(services, signals) {}

  MODCAST_BRIEF(kRead, Resolve)
  MODCAST_BRIEF(kRead, FindSpec)
  MODCAST_BRIEF(kRead, Predict)
  MODCAST_BRIEF(kRead, WhoAmI)
  MODCAST_STREAM(kRead, Watch, v1::ResolveRequest, v1::ResolveResponse)
  MODCAST_STREAM(kRead, GetSource, grpc::ByteBuffer, grpc::ByteBuffer)
  MODCAST_STREAM(kRead, ReadDirectories, v1::ReadDirectoriesRequest,
                 v1::ReadDirectoriesResponse)

 private:
  using Handler = ModulesHandler;
  Dispatcher& dispatcher_;
  Handler handler_;
};

class ChannelsService
    : public v1::Channels::WithCallbackMethod_ListChannels<
          v1::Channels::WithCallbackMethod_ListMoves<v1::Channels::Service>> {
 public:
  ChannelsService(Dispatcher& dispatcher, const Services& services,
                  Signals& signals)
      : dispatcher_(dispatcher), handler_(services, signals) {}

  MODCAST_UNARY(kPublish, FindMissing)
  MODCAST_UNARY(kPublish, Upload)
  MODCAST_UNARY(kPublish, Commit)
  MODCAST_UNARY(kAdmin, Yank)
  MODCAST_STREAM(kRead, ListChannels, v1::ListChannelsRequest, v1::Move)
  MODCAST_STREAM(kRead, ListMoves, v1::ListMovesRequest, v1::Move)

 private:
  using Handler = ChannelsHandler;
  Dispatcher& dispatcher_;
  Handler handler_;
};

class AuditService
    : public v1::Audit::WithCallbackMethod_Search<
          v1::Audit::WithCallbackMethod_ListUnused<
              v1::Audit::WithCallbackMethod_ListHosts<
                  v1::Audit::WithCallbackMethod_Report<v1::Audit::Service>>>> {
 public:
  AuditService(Dispatcher& dispatcher, const Services& services,
               Signals& signals)
      : dispatcher_(dispatcher), handler_(services, signals) {}

  grpc::ServerUnaryReactor* Report(grpc::CallbackServerContext* context,
                                   const v1::ReportRequest* request,
                                   v1::ReportResponse* response) override {
    return dispatcher_.Brief("Report", Permission::kRead, context, *request,
                             [=, this](const Caller& caller, const auto& done) {
                               handler_.Report(caller, *request, *response,
                                               done);
                             });
  }
  MODCAST_UNARY(kAudit, GetExtent)
  MODCAST_STREAM(kAudit, Search, v1::SearchRequest, v1::SearchResponse)
  MODCAST_STREAM(kAudit, ListUnused, v1::ListUnusedRequest, v1::Unused)
  MODCAST_STREAM(kSeeHosts, ListHosts, v1::ListHostsRequest, v1::Host)

 private:
  using Handler = AuditHandler;
  Dispatcher& dispatcher_;
  Handler handler_;
};

class AdminService
    : public v1::Admin::WithCallbackMethod_ListTokens<
          v1::Admin::WithCallbackMethod_Backup<v1::Admin::Service>> {
 public:
  AdminService(Dispatcher& dispatcher, const Services& services,
               Signals& signals)
      : dispatcher_(dispatcher), handler_(services, signals) {}

  MODCAST_UNARY(kAdmin, CreateToken)
  MODCAST_UNARY(kAdmin, RevokeToken)
  MODCAST_UNARY(kAdmin, Collect)
  MODCAST_STREAM(kAdmin, ListTokens, v1::ListTokensRequest, v1::Token)
  MODCAST_STREAM(kAdmin, Backup, v1::BackupRequest, v1::BackupResponse)

 private:
  using Handler = AdminHandler;
  Dispatcher& dispatcher_;
  Handler handler_;
};

void ApplyLimits(const Limits& limits, grpc::ServerBuilder& builder) {
  const auto set_time = [&](const char* name, absl::Duration time) {
    builder.AddChannelArgument(
        name, static_cast<int>(absl::ToInt64Milliseconds(time)));
  };
  set_time(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kGreetingTimeout);
  set_time(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionTimeout);
  builder.SetMaxReceiveMessageSize(kMaxRequestSize);
  // gRPC would inflate a request whole before it looked at the size.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  grpc::ResourceQuota quota;
  builder.SetResourceQuota(
      quota.Resize(limits.connection_memory).SetMaxThreads(kMaxHandlerThreads));
}

class GrpcServer : public RpcServer {
 public:
  GrpcServer(const Listener& listener, const Services& services,
             const Limits& limits)
      : acceptor_(listener),
        signals_(services.store),
        dispatcher_(services, listener.proxies, limits, acceptor_, signals_),
        modules_service_(dispatcher_, services, signals_),
        channels_service_(dispatcher_, services, signals_),
        audit_service_(dispatcher_, services, signals_),
        admin_service_(dispatcher_, services, signals_) {}

  ~GrpcServer() override {
    acceptor_.Stop();
    if (!server_) return;
    server_->GetHealthCheckService()->Shutdown();
    // It waits this long for idle clients too, since they do not hang up.
    server_->Shutdown(std::chrono::system_clock::now() +
                      std::chrono::milliseconds(250));
  }

  absl::Status Listen(const Listener& listener, const Limits& limits) {
    constexpr int kPingIdleClientsMs = 60'000;
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    ApplyLimits(limits, builder);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingIdleClientsMs);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    // Half the promised interval leaves room for jitter.
    builder.AddChannelArgument(
        GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
        kMinPingIntervalMs / 2);
    if (listener.certificate) RETURN_IF_ERROR(tls_.Use(*listener.certificate));
    inlet_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        listener.certificate ? tls_.ForGrpc()
                             : grpc::InsecureServerCredentials());
    std::vector<
        std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>
        interceptors;
    interceptors.push_back(std::make_unique<ReflectionGuard>(dispatcher_));
    builder.experimental().SetInterceptorCreators(std::move(interceptors));
    builder.RegisterService(&modules_service_);
    builder.RegisterService(&channels_service_);
    builder.RegisterService(&audit_service_);
    builder.RegisterService(&admin_service_);
    server_ = builder.BuildAndStart();
    if (!server_) return absl::InternalError("gRPC did not start");
    for (const char* service :
         {v1::Modules::service_full_name(), v1::Channels::service_full_name(),
          v1::Audit::service_full_name(), v1::Admin::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    return acceptor_.Start([this](int socket) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters
          connection;
      connection.fd = socket;
      inlet_->HandleNewConnection(&connection);
    });
  }

  void Tend() override {
    acceptor_.Tend();
    dispatcher_.Tend();
  }

  absl::Status UseCertificate(const Certificate& certificate) override {
    return tls_.Use(certificate);
  }

  void SetServing(bool serving) override {
    if (std::exchange(serving_, serving) == serving) return;
    server_->GetHealthCheckService()->SetServingStatus(serving);
  }

  void Close() override { dispatcher_.Close(); }

  bool idle() const override { return dispatcher_.idle(); }

 private:
  TlsCredentials tls_;
  Acceptor acceptor_;
  Signals signals_;
  Dispatcher dispatcher_;
  ModulesService modules_service_;
  ChannelsService channels_service_;
  AuditService audit_service_;
  AdminService admin_service_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> inlet_;
  bool serving_ = true;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Listener& listener, const Services& services, const Limits& limits) {
  // This is never undone. After a write that had to wait, gRPC's own shutdown
  // joins a thread that polls for up to 10 seconds more.
  grpc_init();
  auto server = std::make_unique<GrpcServer>(listener, services, limits);
  RETURN_IF_ERROR(server->Listen(listener, limits));
  return server;
}

}  // namespace modcast
