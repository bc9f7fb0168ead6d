#ifndef MODCAST_SERVER_RPC_REFLECTION_GUARD_H_
#define MODCAST_SERVER_RPC_REFLECTION_GUARD_H_

#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "absl/strings/match.h"
#include "server/rpc/gate.h"

namespace modcast {

// Takes calls of gRPC's reflection service through the gate. Their handler is
// the library's, so one that is refused is cancelled before that runs.
class ReflectionGuard
    : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuard(Gate& gate) : gate_(gate) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    if (info->method() == nullptr ||
        !absl::StartsWith(info->method(), "/grpc.reflection."))
      return nullptr;
    return new Check(gate_, *info->server_context());
  }

 private:
  class Check : public grpc::experimental::Interceptor {
   public:
    Check(Gate& gate, grpc::ServerContextBase& context)
        : gate_(gate), context_(context) {}

    void Intercept(
        grpc::experimental::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              grpc::experimental::InterceptionHookPoints::
                  POST_RECV_INITIAL_METADATA)) {
        call_ = gate_.AdmitOrCancel("Reflection", context_);
      }
      batch->Proceed();
    }

   private:
    Gate& gate_;
    grpc::ServerContextBase& context_;
    std::shared_ptr<void> call_;
  };

  Gate& gate_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_REFLECTION_GUARD_H_
