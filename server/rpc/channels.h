#ifndef MODCAST_SERVER_RPC_CHANNELS_H_
#define MODCAST_SERVER_RPC_CHANNELS_H_

#include "modcast/v1/channels.pb.h"
#include "server/rpc/caller.h"
#include "server/rpc/producer.h"
#include "server/rpc/signals.h"
#include "server/services/services.h"

namespace modcast {

// Answers service Channels, as channels.proto specifies. Thread-safe.
class ChannelsHandler {
 public:
  ChannelsHandler(const Services& services, Signals& signals)
      : store_(services.store), bundles_(services.bundles), signals_(signals) {}

  absl::StatusOr<v1::FindMissingResponse> FindMissing(
      const Caller& caller, const v1::FindMissingRequest& request);
  absl::StatusOr<v1::UploadResponse> Upload(const Caller& caller,
                                            const v1::UploadRequest& request);
  absl::StatusOr<v1::CommitResponse> Commit(const Caller& caller,
                                            const v1::CommitRequest& request);
  absl::StatusOr<v1::YankResponse> Yank(const Caller& caller,
                                        const v1::YankRequest& request);
  absl::StatusOr<Producer<v1::Move>> ListChannels(
      const Caller& caller, const v1::ListChannelsRequest& request);
  absl::StatusOr<Producer<v1::Move>> ListMoves(
      const Caller& caller, const v1::ListMovesRequest& request);

 private:
  Store& store_;
  Bundles& bundles_;
  Signals& signals_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_CHANNELS_H_
