#ifndef MODCAST_SERVER_AUDIT_UNUSED_H_
#define MODCAST_SERVER_AUDIT_UNUSED_H_

#include <vector>

#include "absl/time/time.h"
#include "modcast/v1/audit.pb.h"
#include "server/store/store.h"

namespace modcast {

// The distributions, packages and modules of `release` that no host has told of
// importing since `since`, from any release. Only the outermost is listed.
absl::StatusOr<std::vector<v1::Unused>> FindUnused(Store& store,
                                                   const Release& release,
                                                   absl::Time since);

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_UNUSED_H_
