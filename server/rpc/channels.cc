#include "server/rpc/channels.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "server/log.h"
#include "server/rpc/move_messages.h"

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

// Streams the pages that `next_page` gives, up to the first empty one.
Producer<v1::Move> StreamPages(
    std::function<absl::StatusOr<std::vector<MoveRecord>>()> next_page) {
  return [next_page = std::move(next_page), page = std::vector<MoveRecord>(),
          sent = size_t{0}](v1::Move& out) mutable -> absl::StatusOr<Produced> {
    if (sent == page.size()) {
      ASSIGN_OR_RETURN(page, next_page());
      sent = 0;
    }
    if (page.empty()) return Produced::kEnd;
    out = ToProto(page[sent++]);
    return Produced::kMessage;
  };
}

}  // namespace

absl::StatusOr<v1::FindMissingResponse> ChannelsHandler::FindMissing(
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

absl::StatusOr<v1::UploadResponse> ChannelsHandler::Upload(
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

absl::StatusOr<v1::CommitResponse> ChannelsHandler::Commit(
    const Caller& caller, const v1::CommitRequest& request) {
  ASSIGN_OR_RETURN(const MoveRecord record,
                   ParseMoveRequest(request.move(), caller.identity));
  RETURN_IF_ERROR(store_.channels().Commit(record, caller.peer));
  const Move& move = record.move;
  moves_.Notify(move.channel.str());
  LogInfo(absl::StrCat(record.action, " by ", record.identity, ": ", move.Ref(),
                       " is ", move.state.release.ShortHex()));
  const auto newest = store_.releases().Get(
      move.state.canary ? move.state.canary->release : move.state.release);
  if (newest.ok()) bundles_.Prepare(*newest);
  return v1::CommitResponse();
}

absl::StatusOr<Producer<v1::Move>> ChannelsHandler::ListChannels(
    const Caller& /*caller*/, const v1::ListChannelsRequest& /*request*/) {
  ASSIGN_OR_RETURN(std::vector<MoveRecord> heads, store_.channels().Heads());
  return StreamPages([heads = std::move(heads)]() mutable {
    return std::exchange(heads, {});
  });
}

absl::StatusOr<Producer<v1::Move>> ChannelsHandler::ListMoves(
    const Caller& /*caller*/, const v1::ListMovesRequest& request) {
  static constexpr int64_t kPageSize = 500;
  ASSIGN_OR_RETURN(const auto channel, ChannelName::Parse(request.channel()));
  if (request.limit() < 0) return Invalid("the limit is negative");
  ASSIGN_OR_RETURN(const MoveRecord last, store_.channels().Find(channel, 0));
  return StreamPages([this, channel, newest = last.move.generation,
                      left = request.limit() ? request.limit()
                                             : INT64_MAX]() mutable {
    auto page =
        store_.channels().History(channel, newest, std::min(left, kPageSize));
    if (page.ok() && !page->empty()) {
      left -= std::ssize(*page);
      newest = page->back().move.generation - 1;
    }
    return page;
  });
}

}  // namespace modcast
