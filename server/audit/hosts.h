#ifndef MODCAST_SERVER_AUDIT_HOSTS_H_
#define MODCAST_SERVER_AUDIT_HOSTS_H_

#include <vector>

#include "absl/time/time.h"
#include "modcast/v1/audit.pb.h"
#include "server/store/store.h"

namespace modcast {

// The fleet as audit.proto's ListHosts describes it. A process is incomplete
// once its host has been silent for `host_timeout`.
absl::StatusOr<std::vector<v1::Host>> DescribeHosts(
    Store& store, absl::Duration host_timeout);

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_HOSTS_H_
