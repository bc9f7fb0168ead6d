#ifndef MODCAST_SERVER_RPC_PRODUCER_H_
#define MODCAST_SERVER_RPC_PRODUCER_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/status.h"

namespace modcast {

enum class Produced : uint8_t {
  kMessage,  // The response is filled in: send it, then ask again.
  kLatest,   // The same, but ask again only after a wake-up.
  kNothing,  // Ask again after a wake-up.
  kNotYet,   // The same, but one is sure to come, so a drain waits for it.
  kEnd,
};

// Makes a stream's messages, one for each call. It may block on the database.
// Calls never overlap. An error ends the stream.
template <typename Response>
using Producer = std::function<absl::StatusOr<Produced>(Response&)>;

template <typename Response>
Producer<Response> ProduceAll(std::vector<Response> messages) {
  return [messages = std::move(messages),
          next = size_t{0}](Response& out) mutable {
    if (next == messages.size()) return Produced::kEnd;
    out = std::move(messages[next++]);
    return Produced::kMessage;
  };
}

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_PRODUCER_H_
