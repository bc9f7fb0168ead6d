#ifndef MODCAST_SERVER_RPC_SERVICE_H_
#define MODCAST_SERVER_RPC_SERVICE_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/rpc/dispatcher.h"

namespace modcast {

// Each answers a service as its .proto file specifies, and is in the .cc file
// of the same name. Thread-safe.
std::unique_ptr<grpc::Service> NewAdminService(Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewAuditService(Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewChannelsService(Dispatcher& dispatcher);
std::unique_ptr<grpc::Service> NewModulesService(Dispatcher& dispatcher);

// Their base. `Generated` is gRPC's class, with WithCallbackMethod around it
// for each method that is BRIEF or a STREAM.
template <typename Generated>
class DispatchedService : public Generated {
 public:
  explicit DispatchedService(Dispatcher& dispatcher)
      : dispatcher_(dispatcher) {}

 protected:
  Dispatcher& dispatcher_;
  const Services& services_ = dispatcher_.services();
  Store& store_ = services_.store;
  Signals& signals_ = dispatcher_.signals();
};

// Each of these overrides gRPC's method `Name`. It takes the call through the
// dispatcher to its handler, the service's own `OnName(caller, request)`.
//
// Streams, and the unary calls that every host makes, use the callback API. The
// other unary calls are few and may be long, so they take a thread each.
#define MODCAST_BRIEF(permission, Name)                                   \
  grpc::ServerUnaryReactor* Name(grpc::CallbackServerContext* context,    \
                                 const v1::Name##Request* request,        \
                                 v1::Name##Response* response) override { \
    return dispatcher_.Brief(                                             \
        #Name, Permission::permission, context, *request,                 \
        [=, this](const Caller& caller, const auto& done) {               \
          auto result = On##Name(caller, *request);                       \
          if (result.ok()) *response = std::move(*result);                \
          done(result.status());                                          \
        });                                                               \
  }
#define MODCAST_UNARY(permission, Name)                                    \
  grpc::Status Name(grpc::ServerContext* context,                          \
                    const v1::Name##Request* request,                      \
                    v1::Name##Response* response) override {               \
    return dispatcher_.Unary(                                              \
        #Name, Permission::permission, context, *request, *response,       \
        [&](const Caller& caller) { return On##Name(caller, *request); }); \
  }
#define MODCAST_STREAM(permission, Name, Request, Response)                    \
  grpc::ServerWriteReactor<Response>* Name(                                    \
      grpc::CallbackServerContext* context, const Request* request) override { \
    return dispatcher_.Stream<Response>(#Name, Permission::permission,         \
                                        context, *request,                     \
                                        [=, this](const Caller& caller) {      \
                                          return On##Name(caller, *request);   \
                                        });                                    \
  }

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_SERVICE_H_
