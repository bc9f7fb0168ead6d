#include "server/log/log.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cstdio>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"

namespace modcast {
namespace {

bool as_json = false;

std::string TextLine(absl::string_view time, absl::string_view level,
                     absl::string_view message, LogFields fields) {
  std::string line = absl::StrCat(time, " ", level, " ", message);
  for (const auto& [key, value] : fields) {
    const bool plain =
        !value.empty() && value.find_first_of(" \"=\\") == std::string::npos;
    const absl::string_view quote = plain ? "" : "\"";
    absl::StrAppend(
        &line, " ", key, "=", quote,
        absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}}), quote);
  }
  return Printable(line);
}

std::string JsonLine(absl::string_view time, absl::string_view level,
                     absl::string_view message, LogFields fields) {
  google::protobuf::Struct object;
  const auto set = [&](absl::string_view key, absl::string_view value) {
    (*object.mutable_fields())[std::string(key)].set_string_value(
        Printable(value));
  };
  set("time", time);
  set("level", level);
  set("message", message);
  for (const auto& [key, value] : fields) set(key, value);
  std::string line;
  return google::protobuf::util::MessageToJsonString(object, &line).ok() ? line
                                                                         : "{}";
}

void Log(absl::string_view level, absl::string_view message, LogFields fields) {
  const std::string time = FormatUtc(absl::Now(), /*precise=*/true);
  const std::string line =
      (as_json ? JsonLine : TextLine)(time, level, message, fields) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

void LogAsJson() { as_json = true; }

void LogInfo(absl::string_view message, LogFields fields) {
  Log("info", message, fields);
}

void LogError(absl::string_view message, LogFields fields) {
  Log("error", message, fields);
}

}  // namespace modcast
