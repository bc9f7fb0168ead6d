#ifndef MODCAST_SERVER_AUDIT_FETCH_RECORDS_H_
#define MODCAST_SERVER_AUDIT_FETCH_RECORDS_H_

#include <string>

#include "absl/types/span.h"
#include "server/bundles/bundles.h"
#include "server/store/audit_chain.h"

namespace modcast {

// These add to the record of a `call` what it fetched.

// One file, by its module's name or else by its path in site-packages.
NewRecord FileFetchRecord(AuditRecord call, const Release& release,
                          const std::string& module, const std::string& path);

NewRecord BundleFetchRecord(AuditRecord call, const Release& release,
                            absl::Span<const BundleId> bundles);

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_FETCH_RECORDS_H_
