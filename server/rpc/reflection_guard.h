#ifndef MODCAST_SERVER_RPC_REFLECTION_GUARD_H_
#define MODCAST_SERVER_RPC_REFLECTION_GUARD_H_

#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "absl/strings/match.h"
#include "server/rpc/dispatcher.h"

namespace modcast {

// Takes calls of gRPC's reflection service through the dispatcher. Their
// handler is the library's, so one that is refused is cancelled before that
// runs.
class ReflectionGuard
    : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuard(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    if (info->method() == nullptr ||
        !absl::StartsWith(info->method(), "/grpc.reflection."))
      return nullptr;
    return new Check(dispatcher_, *info->server_context());
  }

 private:
  class Check : public grpc::experimental::Interceptor {
   public:
    Check(Dispatcher& dispatcher, grpc::ServerContextBase& context)
        : dispatcher_(dispatcher), context_(context) {}

    void Intercept(
        grpc::experimental::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              grpc::experimental::InterceptionHookPoints::
                  POST_RECV_INITIAL_METADATA)) {
        call_ = dispatcher_.AdmitOrCancel("Reflection", context_);
      }
      batch->Proceed();
    }

   private:
    Dispatcher& dispatcher_;
    grpc::ServerContextBase& context_;
    std::shared_ptr<void> call_;
  };

  Dispatcher& dispatcher_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_REFLECTION_GUARD_H_
