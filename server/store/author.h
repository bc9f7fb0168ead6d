#ifndef MODCAST_SERVER_STORE_AUTHOR_H_
#define MODCAST_SERVER_STORE_AUTHOR_H_

#include "release/audit_record.h"
#include "server/sql/sql.h"
#include "server/store/audit_chain.h"
#include "server/store/identity.h"

namespace modcast {

// Who asks for a change to the store.
struct Author {
  // Opens the chain for the change. Unauthenticated if the token has stopped
  // working since it was accepted. A revocation opens the chain too, so no
  // change commits after that of its token.
  absl::StatusOr<AuditChain> OpenChain(sql::Transaction& txn) const;

  AuditRecord record;               // The start of the change's record.
  const Identity* token = nullptr;  // Null for the server itself.
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_AUTHOR_H_
