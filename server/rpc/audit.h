#ifndef MODCAST_SERVER_RPC_AUDIT_H_
#define MODCAST_SERVER_RPC_AUDIT_H_

#include "modcast/v1/audit.pb.h"
#include "server/rpc/caller.h"
#include "server/rpc/producer.h"
#include "server/rpc/signals.h"
#include "server/services/services.h"

namespace modcast {

// Answers service Audit, as audit.proto specifies. Thread-safe.
class AuditHandler {
 public:
  AuditHandler(const Services& services, Signals& signals);
  ~AuditHandler();

  // Returns at once, so that no thread waits for the disk.
  void Report(const Caller& caller, const v1::ReportRequest& request,
              v1::ReportResponse& response, AuditWriter::Done done);
  absl::StatusOr<Producer<v1::SearchResponse>> Search(
      const Caller& caller, const v1::SearchRequest& request);
  absl::StatusOr<v1::GetExtentResponse> GetExtent(
      const Caller& caller, const v1::GetExtentRequest& request);
  absl::StatusOr<Producer<v1::Unused>> ListUnused(
      const Caller& caller, const v1::ListUnusedRequest& request);
  absl::StatusOr<Producer<v1::Host>> ListHosts(
      const Caller& caller, const v1::ListHostsRequest& request);

 private:
  const Services services_;
  Signals& signals_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_AUDIT_H_
