#ifndef MODCAST_SERVER_RPC_CALLER_H_
#define MODCAST_SERVER_RPC_CALLER_H_

#include <functional>
#include <string>

#include "release/audit_record.h"
#include "server/store/audit_chain.h"
#include "server/store/identity.h"
#include "server/store/shared_reads.h"

namespace modcast {

// Who made a call, once its token has been accepted.
struct Caller {
  // The start of a record of something that this caller did.
  AuditRecord Record(std::string kind) const {
    return {.kind = std::move(kind),
            .identity = identity.name,
            .peer = peer,
            .host = host};
  }

  // The same, for a change to the store.
  Author AuthorOf(std::string kind) const {
    return {Record(std::move(kind)), &identity};
  }

  Identity identity;
  std::string peer;         // Its address.
  std::string host;         // Its name, as it says.
  bool inspecting = false;  // It wants to look at a release, not to run it.
  // When the call arrived, or its stream was last due a message.
  AskedAt asked;
  // For a stream: has its producer asked again. Valid while the producer lives.
  std::function<void()> wake;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_CALLER_H_
