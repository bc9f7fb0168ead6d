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
#include "server/rpc/dispatcher.h"
#include "server/rpc/reflection_guard.h"
#include "server/rpc/service.h"
#include "server/tls/grpc_credentials.h"

namespace modcast {
namespace {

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
        dispatcher_(services, listener.proxies, limits, acceptor_) {}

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
    for (const auto& service : services_)
      builder.RegisterService(service.get());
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
  Dispatcher dispatcher_;
  const std::unique_ptr<grpc::Service> services_[4] = {
      NewModulesService(dispatcher_), NewChannelsService(dispatcher_),
      NewAuditService(dispatcher_), NewAdminService(dispatcher_)};
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> inlet_;
  bool serving_ = true;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Listener& listener, const Services& services, const Limits& limits) {
  StartGrpcForGood();
  auto server = std::make_unique<GrpcServer>(listener, services, limits);
  RETURN_IF_ERROR(server->Listen(listener, limits));
  return server;
}

}  // namespace modcast
