#ifndef MODCAST_CLIENT_SETTINGS_REFUSAL_H_
#define MODCAST_CLIENT_SETTINGS_REFUSAL_H_

#include "absl/status/status.h"

namespace modcast {

// Whether access was denied, as against the server not answering.
inline bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

}  // namespace modcast

#endif  // MODCAST_CLIENT_SETTINGS_REFUSAL_H_
