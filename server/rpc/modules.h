#ifndef MODCAST_SERVER_RPC_MODULES_H_
#define MODCAST_SERVER_RPC_MODULES_H_

#include <memory>
#include <string>
#include <tuple>

#include "base/lru_cache.h"
#include "modcast/v1/modules.pb.h"
#include "release/selection.h"
#include "server/rpc/caller.h"
#include "server/rpc/import_history.h"
#include "server/rpc/producer.h"
#include "server/rpc/signals.h"
#include "server/rpc/wire_messages.h"
#include "server/services/services.h"

namespace modcast {

// Answers service Modules, as modules.proto specifies. A producer may refer to
// its request. Thread-safe.
class ModulesHandler {
 public:
  ModulesHandler(const Services& services, Signals& signals)
      : store_(services.store),
        bundles_(services.bundles),
        audit_writer_(services.audit_writer),
        signals_(signals) {}

  absl::StatusOr<v1::ResolveResponse> Resolve(
      const Caller& caller, const v1::ResolveRequest& request);
  absl::StatusOr<Producer<v1::ResolveResponse>> Watch(
      const Caller& caller, const v1::ResolveRequest& request);
  absl::StatusOr<v1::FindSpecResponse> FindSpec(
      const Caller& caller, const v1::FindSpecRequest& request);
  absl::StatusOr<v1::PredictResponse> Predict(
      const Caller& caller, const v1::PredictRequest& request);
  // Its messages are in wire form, so that segments are sent without a copy.
  absl::StatusOr<Producer<grpc::ByteBuffer>> GetSource(
      const Caller& caller, const grpc::ByteBuffer& wire);
  absl::StatusOr<Producer<v1::ReadDirectoriesResponse>> ReadDirectories(
      const Caller& caller, const v1::ReadDirectoriesRequest& request);
  absl::StatusOr<v1::WhoAmIResponse> WhoAmI(const Caller& caller,
                                            const v1::WhoAmIRequest& request);

 private:
  static constexpr size_t kSelectedDistributions = 200'000;
  // In bytes of memory.
  static constexpr size_t kSpecsSize = size_t{32} << 20;
  static constexpr size_t kSpecOverhead = 700;

  // Refuses a yanked release, unless the caller only wants to look, and may. A
  // publisher may see its names and digests, so as to replace it.
  absl::StatusOr<Resolution> ResolveFor(
      const Caller& caller, const std::string& ref,
      Permission to_inspect = Permission::kAdmin, absl::string_view host = "");
  absl::StatusOr<std::shared_ptr<const Selection>> Select(
      const Caller& caller, const std::string& ref,
      const v1::Interpreter& interpreter, absl::string_view host = "");
  absl::StatusOr<Node> FindFile(const Selection& selection,
                                const v1::GetSourceRequest& request);
  // These say in `fetch` what is being fetched.
  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamFile(
      const Caller& caller, const v1::GetSourceRequest& request);
  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamBundles(
      const Caller& caller, const v1::GetSourceRequest& request);
  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamPreload(
      const Caller& caller, const v1::GetSourceRequest& request);

  Store& store_;
  Bundles& bundles_;
  AuditWriter& audit_writer_;
  Signals& signals_;
  ImportHistory history_;
  // By release, extension suffix and glibc.
  LruCache<std::tuple<Digest, std::string, std::string>, const Selection>
      selections_{kSelectedDistributions};
  // By the same, and the module's name. They have no likely names.
  LruCache<std::tuple<Digest, std::string, std::string, std::string>,
           const v1::FindSpecResponse>
      specs_{kSpecsSize};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_MODULES_H_
