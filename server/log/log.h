#ifndef MODCAST_SERVER_LOG_LOG_H_
#define MODCAST_SERVER_LOG_LOG_H_

#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace modcast {

using LogFields =
    std::initializer_list<std::pair<absl::string_view, std::string>>;

// Lines are "TIME LEVEL MESSAGE key=value ...", or after this, JSON objects.
// Call before any thread starts.
void LogAsJson();

// One line on stderr. Whatever the text holds, it stays one line, and one
// value.
void LogInfo(absl::string_view message, LogFields fields = {});
void LogError(absl::string_view message, LogFields fields = {});

}  // namespace modcast

#endif  // MODCAST_SERVER_LOG_LOG_H_
