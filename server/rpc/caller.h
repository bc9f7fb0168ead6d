#ifndef MODCAST_SERVER_RPC_CALLER_H_
#define MODCAST_SERVER_RPC_CALLER_H_

#include <functional>
#include <string>

#include "server/store/tokens.h"

namespace modcast {

// Who made a call, once its token has been accepted.
struct Caller {
  Identity identity;
  std::string peer;
  // For a stream: has its producer asked again. Valid while the producer lives.
  std::function<void()> wake;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_CALLER_H_
