#include "server/store/author.h"

#include "server/store/values.h"

namespace modcast {

absl::StatusOr<AuditChain> Author::OpenChain(sql::Transaction& txn) const {
  ASSIGN_OR_RETURN(AuditChain chain, AuditChain::Open(txn));
  if (token == nullptr) return chain;
  // Its name may have gone to a new token.
  ASSIGN_OR_RETURN(const auto unrevoked,
                   txn.QueryInteger("SELECT 1 FROM tokens WHERE name = $1"
                                    " AND created_at = $2 AND revoked = 0",
                                    {token->name, Column(token->created)}));
  Identity current = *token;
  current.revoked = !unrevoked;
  RETURN_IF_ERROR(current.CheckWorks());
  return chain;
}

}  // namespace modcast
