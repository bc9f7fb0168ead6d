#ifndef MODCAST_SERVER_LOG_H_
#define MODCAST_SERVER_LOG_H_

#include "absl/strings/string_view.h"

namespace modcast {

// One line on stderr, with the time and control characters escaped.
void LogInfo(absl::string_view message);
void LogError(absl::string_view message);

}  // namespace modcast

#endif  // MODCAST_SERVER_LOG_H_
