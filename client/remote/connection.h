#ifndef MODCAST_CLIENT_REMOTE_CONNECTION_H_
#define MODCAST_CLIENT_REMOTE_CONNECTION_H_

#include <grpcpp/channel.h>

#include <atomic>
#include <memory>
#include <tuple>

#include "client/settings/settings.h"
#include "modcast/v1/admin.grpc.pb.h"
#include "modcast/v1/audit.grpc.pb.h"
#include "modcast/v1/channels.grpc.pb.h"
#include "modcast/v1/modules.grpc.pb.h"

namespace modcast {

struct Connection {
  size_t address;  // Its position among the servers.
  std::shared_ptr<grpc::Channel> channel;
  std::tuple<v1::Modules::Stub, v1::Channels::Stub, v1::Audit::Stub,
             v1::Admin::Stub>
      stubs;
  std::atomic<bool> has_answered = false;
};

// To the server at position `address`. It connects on first use.
std::shared_ptr<Connection> NewConnection(const Access& access, size_t address);

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_CONNECTION_H_
