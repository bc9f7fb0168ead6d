#ifndef MODCAST_SERVER_RPC_MODULES_H_
#define MODCAST_SERVER_RPC_MODULES_H_

#include <memory>
#include <string>
#include <tuple>

#include "base/lru_cache.h"
#include "modcast/v1/modules.pb.h"
#include "release/selection.h"
#include "server/bundles/bundles.h"
#include "server/rpc/caller.h"
#include "server/rpc/habits.h"
#include "server/rpc/move_signal.h"
#include "server/rpc/producer.h"
#include "server/store/store.h"

namespace modcast {

// Answers service Modules, as modules.proto specifies. A producer may refer to
// its request. Thread-safe.
class ModulesHandler {
 public:
  ModulesHandler(Store& store, Bundles& bundles, MoveSignal& moves)
      : store_(store), bundles_(bundles), moves_(moves) {}

  absl::StatusOr<v1::ResolveResponse> Resolve(
      const Caller& caller, const v1::ResolveRequest& request);
  absl::StatusOr<Producer<v1::ResolveResponse>> Watch(
      const Caller& caller, const v1::ResolveRequest& request);
  absl::StatusOr<v1::FindSpecResponse> FindSpec(
      const Caller& caller, const v1::FindSpecRequest& request);
  absl::StatusOr<Producer<v1::GetSourceResponse>> GetSource(
      const Caller& caller, const v1::GetSourceRequest& request);
  absl::StatusOr<Producer<v1::ReadDirectoriesResponse>> ReadDirectories(
      const Caller& caller, const v1::ReadDirectoriesRequest& request);
  absl::StatusOr<v1::WhoAmIResponse> WhoAmI(const Caller& caller,
                                            const v1::WhoAmIRequest& request);

 private:
  static constexpr size_t kSelectedDistributions = 200'000;

  absl::StatusOr<ReleasePtr> ReleaseOf(const std::string& ref);
  absl::StatusOr<std::shared_ptr<const Selection>> Select(
      const std::string& ref, const v1::Interpreter& interpreter);
  absl::StatusOr<Node> FindFile(const v1::GetSourceRequest& request);
  absl::StatusOr<Producer<v1::GetSourceResponse>> StreamFile(
      const v1::GetSourceRequest& request);
  absl::StatusOr<Producer<v1::GetSourceResponse>> StreamBundles(
      const v1::GetSourceRequest& request);

  Store& store_;
  Bundles& bundles_;
  MoveSignal& moves_;
  Habits habits_;
  // By release, extension suffix and glibc.
  LruCache<std::tuple<Digest, std::string, std::string>, const Selection>
      selections_{kSelectedDistributions};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_MODULES_H_
