#ifndef MODCAST_SERVER_RPC_DISPATCHER_H_
#define MODCAST_SERVER_RPC_DISPATCHER_H_

#include <grpcpp/server_context.h>

#include <functional>
#include <memory>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/time/clock.h"
#include "modcast/v1/modules.pb.h"
#include "server/limits/limits.h"
#include "server/limits/open_calls.h"
#include "server/listen/listener.h"
#include "server/rpc/caller.h"
#include "server/rpc/signals.h"
#include "server/rpc/stream_reactor.h"
#include "server/services/services.h"

namespace modcast {

// Every call goes through here to its handler, so none can skip the token, the
// limits, the metrics, or the record of a refusal.
class Dispatcher {
 public:
  Dispatcher(const Services& services, const TrustedProxies& proxies,
             const Limits& limits, Acceptor& acceptor)
      : services_(services),
        proxies_(proxies),
        acceptor_(acceptor),
        calls_(limits.calls_per_token),
        buffer_(limits.send_buffer) {}

  const Services& services() const { return services_; }
  Signals& signals() { return signals_; }

  // Ends the streams that have stalled, or whose token has expired.
  void Tend();
  // Refuses new calls, and ends each stream once it has nothing to send.
  void Close();
  bool idle() const { return calls_.empty(); }

  // For a handler that is not ours, and holds a thread. The call is in flight
  // while the result lives.
  std::shared_ptr<void> AdmitOrCancel(const char* name,
                                      grpc::ServerContextBase& context);

  // `answer(caller)` returns the response, on the call's own thread.
  template <typename Response, typename Answer>
  grpc::Status Unary(const char* name, Permission permission,
                     grpc::ServerContext* context,
                     const google::protobuf::MessageLite& request,
                     Response& response, Answer answer) {
    const auto call =
        Arrive(name, permission, context, LoadOf(permission, request));
    return End(*call, [&]() -> absl::Status {
      RETURN_IF_ERROR(Admit(*call));
      ASSIGN_OR_RETURN(response, answer(call->caller));
      return absl::OkStatus();
    }());
  }

  // For the short calls that a whole fleet makes. `answer(caller, done)` sees
  // that `done` is called once, from any thread. It runs on a pool if it would
  // have to wait for a database; else the hand-over would cost more than it.
  template <typename Answer>
  grpc::ServerUnaryReactor* Brief(const char* name, Permission permission,
                                  grpc::CallbackServerContext* context,
                                  const google::protobuf::MessageLite& request,
                                  Answer answer) {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    const auto call =
        Arrive(name, permission, context, LoadOf(permission, request));
    if (!call->arrival.ok()) {
      reactor->Finish(End(*call, call->arrival));
      return reactor;
    }
    const auto serve = [=, this] {
      const auto done = [=, this, own = std::this_thread::get_id()](
                            const absl::Status& status) {
        const auto finish = [=, this] { reactor->Finish(End(*call, status)); };
        // Another thread has work of its own, which sending would hold up.
        if (std::this_thread::get_id() == own) return finish();
        unary_pool_.Schedule(finish);
      };
      const absl::Status status = Admit(*call);
      if (!status.ok()) return done(status);
      answer(call->caller, done);
    };
    services_.store.IsQuiet() ? serve() : unary_pool_.Schedule(serve);
    return reactor;
  }

  // `answer(caller)` returns the stream's producer, on a pool.
  template <typename Response, typename Request, typename Answer>
  grpc::ServerWriteReactor<Response>* Stream(
      const char* name, Permission permission,
      grpc::CallbackServerContext* context, const Request& request,
      Answer answer) {
    const auto call =
        Arrive(name, permission, context, LoadOf(permission, request));
    if (!call->arrival.ok())
      return new RefusedStream<Response>(End(*call, call->arrival));
    constexpr bool kIsWatch = std::is_same_v<Response, v1::ResolveResponse>;
    return new StreamReactor<Response>(
        kIsWatch ? watch_pool_ : pool_, kIsWatch ? watch_buffer_ : buffer_,
        context->c_call(),
        {.open = [=, this](std::function<void()> wake)
             -> absl::StatusOr<Producer<Response>> {
           RETURN_IF_ERROR(Admit(*call));
           call->caller.wake = std::move(wake);
           ASSIGN_OR_RETURN(const auto produce, answer(call->caller));
           // A stream may outlast its token.
           return [=, this](Response& out) -> absl::StatusOr<Produced> {
             RETURN_IF_ERROR(Authenticate(*call));
             ASSIGN_OR_RETURN(const Produced produced, produce(out));
             if (produced == Produced::kNothing ||
                 produced == Produced::kLatest)
               RETURN_IF_ERROR(MayWait(*call));
             return produced;
           };
         },
         .due = [=] { call->caller.asked = {}; },
         .end =
             [=, this](const absl::Status& status, uint64_t bytes_sent) {
               services_.metrics.CountSent(bytes_sent);
               return End(*call, status);
             }});
  }

 private:
  struct Call {
    const char* name;
    Permission permission;
    grpc::ServerContextBase* context;
    OpenCalls::Entry entry;
    absl::Status arrival;  // Why it is refused before its token is looked at.
    absl::Time start = absl::Now();
    Caller caller;
  };

  template <typename Request>
  static OpenCalls::Load LoadOf(Permission permission, const Request& request) {
    return {.heavy_calls = permission != Permission::kRead,
            .request_bytes = static_cast<int64_t>(WireSize(request))};
  }

  // Never blocks.
  std::shared_ptr<Call> Arrive(const char* name, Permission permission,
                               grpc::ServerContextBase* context,
                               const OpenCalls::Load& load);
  // Says who the caller is, and whether the call may go on.
  absl::Status Admit(Call& call);
  absl::Status Authenticate(Call& call);
  // Whether a stream may wait for a wake-up. If so, it gets one when its token
  // expires.
  absl::Status MayWait(const Call& call);
  // The one place where a status leaves the server.
  grpc::Status End(Call& call, const absl::Status& status);

  const Services services_;
  const TrustedProxies& proxies_;
  Acceptor& acceptor_;
  Signals signals_{services_.store, services_.audit_writer};
  OpenCalls calls_;
  absl::Mutex mu_;
  // The first among the tokens of the streams that wait.
  absl::Time next_expiry_ ABSL_GUARDED_BY(mu_) = absl::InfiniteFuture();
  // Watch has a buffer and a pool of its own, so that a rush of downloads does
  // not hold up the news of a move. Its messages are too small to need a bound.
  SendBuffer watch_buffer_{INT64_MAX / 2};
  SendBuffer buffer_;
  // More threads than cores, since calls wait for the database, the disk and
  // each other.
  ThreadPool pool_{4 * UsableCores()};
  ThreadPool watch_pool_{UsableCores()};
  ThreadPool unary_pool_{2 * UsableCores()};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_DISPATCHER_H_
