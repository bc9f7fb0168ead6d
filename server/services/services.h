#ifndef MODCAST_SERVER_SERVICES_SERVICES_H_
#define MODCAST_SERVER_SERVICES_SERVICES_H_

#include "absl/time/time.h"
#include "server/audit/audit_writer.h"
#include "server/bundles/bundles.h"
#include "server/health/metrics.h"
#include "server/store/store.h"

namespace modcast {

// What the gRPC services and the dashboard work with.
struct Services {
  Store& store;
  Bundles& bundles;
  AuditWriter& audit_writer;
  Metrics& metrics;
  // A host that is silent for longer is taken to be gone.
  absl::Duration host_timeout;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_SERVICES_SERVICES_H_
