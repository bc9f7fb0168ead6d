#ifndef MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_
#define MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_

#include <string>

#include "base/status.h"
#include "modcast/v1/audit.pb.h"

namespace modcast {

enum class RecordFormat { kText, kJson, kCsv };

// The first line of kCsv.
inline constexpr char kCsvHeading[] =
    "sequence,time,kind,source,identity,peer,host,user,pid,program,state,ref,"
    "release,modules,detail\r\n";

// A line for each record. Text shows the modules that match `module_glob`.
absl::StatusOr<std::string> FormatRecords(const v1::SearchResponse& page,
                                          RecordFormat format,
                                          const std::string& module_glob);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_
