#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "base/compression.h"
#include "base/lru_cache.h"
#include "base/text.h"
#include "modcast/v1/modules.grpc.pb.h"
#include "proto/conversions.h"
#include "release/limits.h"
#include "release/lookup.h"
#include "release/selection.h"
#include "release/signature.h"
#include "release/version.h"
#include "server/audit/fetch_records.h"
#include "server/rpc/messages.h"
#include "server/rpc/prediction.h"
#include "server/rpc/recorded_stream.h"
#include "server/rpc/service.h"
#include "server/store/authority.h"

namespace modcast {
namespace {

v1::ResolveResponse Describe(const Resolution& resolution) {
  v1::ResolveResponse response;
  response.set_release(resolution.release->id().Hex());
  if (resolution.move) *response.mutable_move() = ToProto(*resolution.move);
  return response;
}

// What shows a caller who has only a release's id that it was signed.
absl::Status AddSignedMoves(Channels& channels, const Identity& identity,
                            const v1::ResolveRequest& request,
                            const Resolution& resolution,
                            v1::ResolveResponse& response) {
  constexpr size_t kMaxSignedMoves = 8;
  if (resolution.move || request.trusted_keys().empty()) {
    return absl::OkStatus();
  }
  const absl::flat_hash_set<absl::string_view> keys(
      request.trusted_keys().begin(), request.trusted_keys().end());
  const auto wanted = [&](const MoveRecord& record) {
    const std::string& channel = record.move.channel.str();
    const auto key = PublicKey::ClaimedBy(record.signature);
    return key && keys.contains(key->bytes()) &&
           (request.signed_for().empty() || request.signed_for() == channel) &&
           identity.CheckChannel(channel).ok();
  };
  ASSIGN_OR_RETURN(const std::vector<MoveRecord> records,
                   channels.SignedMovesTo(resolution.release->id(),
                                          kMaxSignedMoves, wanted));
  for (const MoveRecord& record : records) {
    v1::Move& move = *response.add_signed_moves() = ToProto(record.move);
    move.set_signature(record.signature);
  }
  return absl::OkStatus();
}

v1::FindSpecResponse Describe(const FoundModule& module) {
  v1::FindSpecResponse response;
  if (!module.directory.empty()) {
    response.add_search_locations(module.directory);
  }
  if (module.kind == FoundModule::Kind::kNamespace) {
    response.set_kind(v1::FindSpecResponse::NAMESPACE_PACKAGE);
    return response;
  }
  response.set_kind(module.kind == FoundModule::Kind::kPackage
                        ? v1::FindSpecResponse::PACKAGE
                        : v1::FindSpecResponse::MODULE);
  response.set_origin(module.origin);
  response.set_digest(module.file.digest.Hex());
  response.set_size(module.file.size);
  return response;
}

absl::StatusOr<Node> TreeOf(const Release& release, const std::string& bytes) {
  ASSIGN_OR_RETURN(const Digest digest, Digest::FromBytes(bytes));
  if (const Node* root = release.FindTree(digest)) return *root;
  return NotFound("release ", release.id().ShortHex(), " has no tree ",
                  digest.Hex());
}

absl::StatusOr<DirectoryPtr> DirectoryAt(const Node& tree,
                                         const std::string& path,
                                         DirectorySource& source) {
  DirectoryLocation location{tree.digest, "", tree.digest};
  for (const auto part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    ASSIGN_OR_RETURN(const DirectoryPtr parent, source.ReadOne(location));
    const Node* node = parent->Find(std::string(part));
    if (node == nullptr || !node->is_directory()) {
      return NotFound("there is no directory " + Printable(path));
    }
    if (node->count == 0) {
      return std::make_shared<const Directory>(*Directory::Create({}));
    }
    location = {tree.digest, JoinPath(location.path, part), node->digest};
  }
  return source.ReadOne(location);
}

// `next` has the segment at which each bundle is to start.
Producer<grpc::ByteBuffer> ProduceSegments(Bundles& bundles,
                                           std::vector<BundleId> wanted,
                                           std::vector<uint64_t> next) {
  return [&bundles, wanted = std::move(wanted), next = std::move(next),
          bundle = size_t{0}](
             grpc::ByteBuffer& out) mutable -> absl::StatusOr<Produced> {
    if (bundle == wanted.size()) return Produced::kEnd;
    ASSIGN_OR_RETURN(FramePtr frame,
                     bundles.Segment(wanted[bundle], next[bundle]++));
    ASSIGN_OR_RETURN(const uint64_t size, DecompressedSize(*frame));
    out = MessageOfBytes(v1::GetSourceResponse::kSegmentFieldNumber,
                         std::move(frame));
    bundle += size < kSegmentSize;
    return Produced::kMessage;
  };
}

// A producer may refer to its request.
class ModulesService
    : public DispatchedService<v1::Modules::WithCallbackMethod_Watch<
          v1::Modules::WithRawCallbackMethod_GetSource<
              v1::Modules::WithCallbackMethod_ReadDirectories<
                  v1::Modules::WithCallbackMethod_Resolve<
                      v1::Modules::WithCallbackMethod_FindSpec<
                          v1::Modules::WithCallbackMethod_Predict<
                              v1::Modules::WithCallbackMethod_WhoAmI<
                                  v1::Modules::Service>>>>>>>> {
 public:
  using DispatchedService::DispatchedService;

  MODCAST_BRIEF(kRead, Resolve)
  MODCAST_BRIEF(kRead, FindSpec)
  MODCAST_BRIEF(kRead, Predict)
  MODCAST_BRIEF(kRead, WhoAmI)
  MODCAST_STREAM(kRead, Watch, v1::ResolveRequest, v1::ResolveResponse)
  MODCAST_STREAM(kRead, GetSource, grpc::ByteBuffer, grpc::ByteBuffer)
  MODCAST_STREAM(kRead, ReadDirectories, v1::ReadDirectoriesRequest,
                 v1::ReadDirectoriesResponse)

 private:
  static constexpr size_t kSelectedDistributions = 200'000;
  // In bytes of memory.
  static constexpr size_t kSpecsSize = size_t{32} << 20;
  static constexpr size_t kSpecOverhead = 700;

  // Refuses a yanked release, unless the caller only wants to look, and may. A
  // publisher may see its names and digests, so as to replace it.
  absl::StatusOr<Resolution> ResolveFor(
      const Caller& caller, const std::string& ref,
      Permission to_inspect = Permission::kAdmin, absl::string_view host = "") {
    ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
    if (parsed.channel()) {
      RETURN_IF_ERROR(caller.identity.CheckChannel(parsed.channel()->str()));
    }
    ASSIGN_OR_RETURN(Resolution resolution,
                     store_.Resolve(parsed, host, caller.asked));
    const Digest& id = resolution.release->id();
    if (!parsed.channel()) {
      ASSIGN_OR_RETURN(const bool readable,
                       MayRead(store_, caller.identity, id));
      if (!readable) return NotFound("there is no release " + parsed.str());
    }
    if (!caller.inspecting || !caller.identity.Has(to_inspect)) {
      RETURN_IF_ERROR(store_.yanks().Check(id, caller.asked));
    }
    // A channel's present releases are never collected.
    if (!parsed.follows_channel())
      RETURN_IF_ERROR(store_.releases().CheckNotCollected(id));
    return resolution;
  }

  absl::StatusOr<v1::ResolveResponse> OnResolve(
      const Caller& caller, const v1::ResolveRequest& request) {
    ASSIGN_OR_RETURN(const auto resolution,
                     ResolveFor(caller, request.ref(), Permission::kPublish,
                                request.host()));
    v1::ResolveResponse response = Describe(resolution);
    response.set_store(store_.id());
    if (response.release() != request.known_release()) {
      response.set_manifest(resolution.release->manifest());
    }
    RETURN_IF_ERROR(AddSignedMoves(store_.channels(), caller.identity, request,
                                   resolution, response));
    return response;
  }

  absl::StatusOr<Producer<v1::ResolveResponse>> OnWatch(
      const Caller& caller, const v1::ResolveRequest& request) {
    ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(request.ref()));
    // Subscribing before the first read leaves no gap for a move to fall into.
    return [this, &request, &caller, generation = int64_t{-1},
            subscription = signals_.Subscribe(ref.str(), caller.wake)](
               v1::ResolveResponse& out) mutable -> absl::StatusOr<Produced> {
      ASSIGN_OR_RETURN(const auto now,
                       ResolveFor(caller, request.ref(), Permission::kPublish,
                                  request.host()));
      const int64_t current = now.move ? now.move->move.generation : 0;
      if (std::exchange(generation, current) == current) {
        return Produced::kNothing;
      }
      out = Describe(now);
      return Produced::kLatest;
    };
  }

  absl::StatusOr<std::shared_ptr<const Selection>> Select(
      const Caller& caller, const std::string& ref,
      const v1::Interpreter& interpreter, absl::string_view host = "") {
    ASSIGN_OR_RETURN(const Resolution resolution,
                     ResolveFor(caller, ref, Permission::kAdmin, host));
    const ReleasePtr& release = resolution.release;
    const std::tuple key(release->id(), interpreter.extension_suffix(),
                         interpreter.glibc());
    if (auto selection = selections_.Find(key)) return selection;
    std::optional<Interpreter> parsed;
    if (interpreter.ByteSizeLong() > 0) {
      ASSIGN_OR_RETURN(parsed, FromProto(interpreter));
    }
    return selections_.Insert(
        key, std::make_shared<const Selection>(release, parsed),
        release->distributions().size() + 1);
  }

  absl::StatusOr<v1::FindSpecResponse> OnFindSpec(
      const Caller& caller, const v1::FindSpecRequest& request) {
    ASSIGN_OR_RETURN(const auto selection,
                     Select(caller, request.ref(), request.interpreter()));
    const std::string top = request.name().substr(0, request.name().find('.'));
    const std::tuple key(selection->release().id(),
                         request.interpreter().extension_suffix(),
                         request.interpreter().glibc(), request.name());
    std::shared_ptr<const v1::FindSpecResponse> spec = specs_.Find(key);
    if (!spec) {
      ASSIGN_OR_RETURN(
          const FoundModule module,
          FindModule(*selection, store_.releases(), request.name()));
      auto found = std::make_shared<v1::FindSpecResponse>(Describe(module));
      found->set_release(selection->release().id().Hex());
      for (const Distribution* provider : selection->Providers(top)) {
        found->add_distributions(provider->name);
      }
      spec = specs_.Insert(key, found, kSpecOverhead + found->ByteSizeLong());
    }
    v1::FindSpecResponse response = *spec;
    for (std::string& name :
         history_.Note(caller.identity.name, request.program(), top)) {
      if (!selection->Providers(name).empty()) {
        response.add_likely_names(std::move(name));
      }
    }
    return response;
  }

  absl::StatusOr<v1::PredictResponse> OnPredict(
      const Caller& caller, const v1::PredictRequest& request) {
    v1::PredictResponse response;
    for (std::string& name :
         history_.Of(caller.identity.name, request.program())) {
      response.add_likely_names(std::move(name));
    }
    return response;
  }

  // Its messages are in wire form, so that segments are sent without a copy.
  absl::StatusOr<Producer<grpc::ByteBuffer>> OnGetSource(
      const Caller& caller, const grpc::ByteBuffer& wire) {
    v1::GetSourceRequest request;
    RETURN_IF_ERROR(ParseWire(wire, request));
    const bool has_trees = !request.trees().empty();
    if (!request.name().empty() + !request.path().empty() + has_trees +
            request.has_guess() !=
        1) {
      return Invalid("set exactly one of name, path, trees and guess");
    }
    if (request.has_guess()) return StreamPreload(caller, request);
    return has_trees ? StreamBundles(caller, request)
                     : StreamFile(caller, request);
  }

  absl::StatusOr<Node> FindFile(const Selection& selection,
                                const v1::GetSourceRequest& request) {
    if (!request.name().empty()) {
      ASSIGN_OR_RETURN(
          const FoundModule module,
          FindModule(selection, store_.releases(), request.name()));
      if (module.kind != FoundModule::Kind::kNamespace) return module.file;
      return FailedPrecondition(Printable(request.name()) +
                                " is a namespace package: it has no file");
    }
    ASSIGN_OR_RETURN(const std::optional<Node> node,
                     FindPath(selection, store_.releases(), request.path()));
    if (!node) {
      return NotFound("release ", selection.release().id().ShortHex(),
                      " has no file ", Printable(request.path()));
    }
    if (node->is_file()) return *node;
    return FailedPrecondition(Printable(request.path()) + " is a directory");
  }

  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamFile(
      const Caller& caller, const v1::GetSourceRequest& request) {
    ASSIGN_OR_RETURN(const auto selection,
                     Select(caller, request.ref(), request.interpreter()));
    ASSIGN_OR_RETURN(const Node file, FindFile(*selection, request));
    Producer<grpc::ByteBuffer> produce =
        [this, file, offset = uint64_t{0}](
            grpc::ByteBuffer& out) mutable -> absl::StatusOr<Produced> {
      if (offset == file.size) return Produced::kEnd;
      const size_t size = std::min<uint64_t>(kChunkSize, file.size - offset);
      auto bytes = std::make_shared<std::string>();
      RETURN_IF_ERROR(store_.blobs().Read(file.digest, offset, size, *bytes));
      out = MessageOfBytes(v1::GetSourceResponse::kDataFieldNumber,
                           std::move(bytes));
      offset += size;
      return Produced::kMessage;
    };
    return Recorded(
        std::move(produce),
        FileFetchRecord(caller.Record("fetch"), selection->release(),
                        request.name(), request.path()),
        services_.audit_writer, caller);
  }

  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamBundles(
      const Caller& caller, const v1::GetSourceRequest& request) {
    ASSIGN_OR_RETURN(const Resolution resolution,
                     ResolveFor(caller, request.ref()));
    const ReleasePtr& release = resolution.release;
    std::vector<BundleId> wanted;
    std::vector<uint64_t> skips;
    for (const v1::GetSourceRequest::Tree& tree : request.trees()) {
      BundleId& bundle = wanted.emplace_back();
      ASSIGN_OR_RETURN(bundle.tree, TreeOf(*release, tree.digest()));
      skips.push_back(tree.skip_segments());
      if (tree.base().empty()) continue;
      ASSIGN_OR_RETURN(const Digest base, Digest::FromBytes(tree.base()));
      ASSIGN_OR_RETURN(const bool readable,
                       MayRead(store_, caller.identity, base));
      if (!readable) continue;
      ASSIGN_OR_RETURN(bundle.base, store_.releases().FindTree(base));
    }
    return Recorded(
        ProduceSegments(services_.bundles, wanted, std::move(skips)),
        BundleFetchRecord(caller.Record("fetch"), *release, wanted),
        services_.audit_writer, caller);
  }

  absl::StatusOr<Producer<grpc::ByteBuffer>> StreamPreload(
      const Caller& caller, const v1::GetSourceRequest& request) {
    const v1::GetSourceRequest::Guess& guess = request.guess();
    ASSIGN_OR_RETURN(
        const auto selection,
        Select(caller, request.ref(), request.interpreter(), caller.host));
    std::vector<BundleId> trees;
    v1::GetSourceResponse list;
    for (const Node& tree : TreesToPreload(
             *selection, history_.Of(caller.identity.name, guess.program()),
             {guess.magic(), guess.optimize()})) {
      trees.push_back({tree});
      list.add_offered_trees(std::string(tree.digest.bytes()));
    }
    if (trees.empty()) return ProduceAll<grpc::ByteBuffer>({});
    Producer<grpc::ByteBuffer> produce =
        [first = std::optional(ToWire(list)),
         rest = ProduceSegments(services_.bundles, trees,
                                std::vector<uint64_t>(trees.size()))](
            grpc::ByteBuffer& out) mutable -> absl::StatusOr<Produced> {
      if (!first) return rest(out);
      out = *std::exchange(first, std::nullopt);
      return Produced::kMessage;
    };
    return Recorded(
        std::move(produce),
        BundleFetchRecord(caller.Record("fetch"), selection->release(), trees),
        services_.audit_writer, caller);
  }

  absl::StatusOr<Producer<v1::ReadDirectoriesResponse>> OnReadDirectories(
      const Caller& caller, const v1::ReadDirectoriesRequest& request) {
    ASSIGN_OR_RETURN(const Resolution resolution,
                     ResolveFor(caller, request.ref(), Permission::kPublish));
    return [this, &request, release = resolution.release,
            next = 0](v1::ReadDirectoriesResponse& out) mutable
               -> absl::StatusOr<Produced> {
      if (next == request.locations_size()) return Produced::kEnd;
      const auto& location = request.locations(next++);
      ASSIGN_OR_RETURN(const Node tree, TreeOf(*release, location.tree()));
      ASSIGN_OR_RETURN(const DirectoryPtr directory,
                       DirectoryAt(tree, location.path(), store_.releases()));
      out.set_directory(directory->Encode());
      return Produced::kMessage;
    };
  }

  absl::StatusOr<v1::WhoAmIResponse> OnWhoAmI(
      const Caller& caller, const v1::WhoAmIRequest& /*request*/) {
    v1::WhoAmIResponse response;
    response.set_identity(caller.identity.name);
    response.set_role(caller.identity.role);
    response.set_server_version(kVersion);
    if (caller.identity.expires != absl::InfiniteFuture()) {
      *response.mutable_expires() = ToProto(caller.identity.expires);
    }
    return response;
  }

  ImportHistory history_;
  // By release, extension suffix and glibc.
  LruCache<std::tuple<Digest, std::string, std::string>, const Selection>
      selections_{kSelectedDistributions};
  // By the same, and the module's name. They have no likely names.
  LruCache<std::tuple<Digest, std::string, std::string, std::string>,
           const v1::FindSpecResponse>
      specs_{kSpecsSize};
};

}  // namespace

std::unique_ptr<grpc::Service> NewModulesService(Dispatcher& dispatcher) {
  return std::make_unique<ModulesService>(dispatcher);
}

}  // namespace modcast
