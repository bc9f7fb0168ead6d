#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "modcast/v1/channels.grpc.pb.h"
#include "release/patterns.h"
#include "server/log/log.h"
#include "server/rpc/messages.h"
#include "server/rpc/service.h"
#include "server/store/authority.h"

namespace modcast {
namespace {

absl::StatusOr<std::vector<Digest>> ParseDigests(
    const google::protobuf::RepeatedPtrField<std::string>& fields) {
  std::vector<Digest> digests;
  for (const std::string& bytes : fields) {
    ASSIGN_OR_RETURN(digests.emplace_back(), Digest::FromBytes(bytes));
  }
  return digests;
}

v1::Move Listed(const MoveRecord& record, Store& store) {
  const auto is_yanked = [&](const Digest& id) {
    return absl::IsPermissionDenied(store.yanks().Check(id));
  };
  v1::Move message = ToProto(record);
  message.set_yanked(
      std::ranges::any_of(ReleasesOf(record.move.state), is_yanked));
  return message;
}

absl::StatusOr<Yank> ParseYank(const v1::YankRequest& request, Store& store) {
  constexpr size_t kMaxMessageSize = 1024;
  if (request.message().size() > kMaxMessageSize) {
    return Invalid("a yank's message may have ", kMaxMessageSize, " bytes");
  }
  if (request.has_distribution()) {
    ASSIGN_OR_RETURN(const auto pattern,
                     DistributionPattern::Parse(request.distribution()));
    if (pattern.version.empty())
      return Invalid("name a version: ", pattern.name, "==VERSION");
    return Yank{"distribution", pattern.ToString(), request.message()};
  }
  if (request.has_digest()) {
    ASSIGN_OR_RETURN(const Digest digest,
                     Digest::FromHex(Trim(request.digest())));
    return Yank{"digest", digest.Hex(), request.message()};
  }
  ASSIGN_OR_RETURN(const Digest id, store.ResolveOne(request.ref()));
  return Yank{"release", id.Hex(), request.message()};
}

class ChannelsService
    : public DispatchedService<v1::Channels::WithCallbackMethod_ListChannels<
          v1::Channels::WithCallbackMethod_ListMoves<v1::Channels::Service>>> {
 public:
  using DispatchedService::DispatchedService;

  MODCAST_UNARY(kPublish, FindMissing)
  MODCAST_UNARY(kPublish, Upload)
  MODCAST_UNARY(kPublish, Commit)
  MODCAST_UNARY(kAdmin, Yank)
  MODCAST_STREAM(kRead, ListChannels, v1::ListChannelsRequest, v1::Move)
  MODCAST_STREAM(kRead, ListMoves, v1::ListMovesRequest, v1::Move)

 private:
  absl::StatusOr<v1::FindMissingResponse> OnFindMissing(
      const Caller& caller, const v1::FindMissingRequest& request) {
    ASSIGN_OR_RETURN(const auto digests, ParseDigests(request.digests()));
    ASSIGN_OR_RETURN(const auto missing,
                     store_.blobs().FindMissing(digests, caller.identity));
    v1::FindMissingResponse response;
    for (const Digest& digest : missing) {
      response.add_digests(std::string(digest.bytes()));
    }
    return response;
  }

  absl::StatusOr<v1::UploadResponse> OnUpload(
      const Caller& caller, const v1::UploadRequest& request) {
    std::vector<NewBlob> blobs;
    for (const v1::UploadRequest::Blob& message : request.blobs()) {
      if (message.compressed().empty() == message.chunks().empty()) {
        return Invalid("a blob needs either compressed bytes or chunks");
      }
      NewBlob& blob = blobs.emplace_back();
      ASSIGN_OR_RETURN(blob.digest, Digest::FromBytes(message.digest()));
      ASSIGN_OR_RETURN(blob.chunks, ParseDigests(message.chunks()));
      blob.compressed = message.compressed();
    }
    RETURN_IF_ERROR(store_.blobs().Add(blobs, caller.identity));
    return v1::UploadResponse();
  }

  absl::StatusOr<v1::CommitResponse> OnCommit(
      const Caller& caller, const v1::CommitRequest& request) {
    ASSIGN_OR_RETURN(const MoveRecord record,
                     ParseMoveRequest(request.move(), caller.identity));
    RETURN_IF_ERROR(CheckMayMove(store_, caller.identity, record.move));
    RETURN_IF_ERROR(
        store_.channels().Commit(record, caller.AuthorOf(record.action)));
    const Move& move = record.move;
    signals_.CatchUp();
    LogInfo(record.action, {{"ref", move.Ref()},
                            {"release", move.state.release.ShortHex()},
                            {"token", record.identity},
                            {"peer", caller.peer}});
    const auto newest = store_.releases().Get(record.NewestRelease());
    if (newest.ok()) services_.bundles.Prepare(*newest);
    return v1::CommitResponse();
  }

  absl::StatusOr<v1::YankResponse> OnYank(const Caller& caller,
                                          const v1::YankRequest& request) {
    ASSIGN_OR_RETURN(const auto yank, ParseYank(request, store_));
    const Author author = caller.AuthorOf(request.undo() ? "unyank" : "yank");
    ASSIGN_OR_RETURN(const std::vector<Digest> releases,
                     request.undo()
                         ? store_.yanks().Lift(yank, author)
                         : store_.yanks().Add(yank, request.force(), author));
    LogInfo(author.record.kind, {{yank.kind, yank.target},
                                 {"token", caller.identity.name},
                                 {"peer", caller.peer}});
    v1::YankResponse response;
    for (const Digest& release : releases) response.add_releases(release.Hex());
    return response;
  }

  absl::StatusOr<Producer<v1::Move>> OnListChannels(
      const Caller& caller, const v1::ListChannelsRequest& /*request*/) {
    ASSIGN_OR_RETURN(const std::vector<MoveRecord> heads,
                     store_.channels().Heads());
    std::vector<v1::Move> moves;
    moves.reserve(heads.size());
    for (const MoveRecord& head : heads) {
      if (caller.identity.CheckChannel(head.move.channel.str()).ok())
        moves.push_back(Listed(head, store_));
    }
    return ProduceAll(std::move(moves));
  }

  absl::StatusOr<Producer<v1::Move>> OnListMoves(
      const Caller& caller, const v1::ListMovesRequest& request) {
    static constexpr int64_t kPageSize = 500;
    ASSIGN_OR_RETURN(const auto channel, ChannelName::Parse(request.channel()));
    RETURN_IF_ERROR(caller.identity.CheckChannel(channel.str()));
    if (request.limit() < 0) return Invalid("the limit is negative");
    ASSIGN_OR_RETURN(const MoveRecord last, store_.channels().Find(channel, 0));
    return [this, channel, newest = last.move.generation,
            left = request.limit() ? request.limit() : INT64_MAX,
            page = std::vector<MoveRecord>()](
               v1::Move& out) mutable -> absl::StatusOr<Produced> {
      if (page.empty()) {
        ASSIGN_OR_RETURN(page, store_.channels().History(
                                   channel, newest, std::min(left, kPageSize)));
        std::ranges::reverse(page);
      }
      if (page.empty()) return Produced::kEnd;
      out = Listed(page.back(), store_);
      page.pop_back();
      newest = out.generation() - 1;
      --left;
      return Produced::kMessage;
    };
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewChannelsService(Dispatcher& dispatcher) {
  return std::make_unique<ChannelsService>(dispatcher);
}

}  // namespace modcast
