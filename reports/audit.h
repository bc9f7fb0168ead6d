#ifndef MODCAST_REPORTS_AUDIT_H_
#define MODCAST_REPORTS_AUDIT_H_

#include <array>
#include <map>
#include <string>

#include "absl/time/time.h"
#include "base/status.h"
#include "modcast/v1/audit.pb.h"
#include "release/audit_record.h"

namespace modcast {

// Something that the audit log is searched by, with a flag or a form's field.
struct AuditFilter {
  const char* name;  // In SearchRequest.Filter, and in a page's query.
  const char* flag;
  const char* help;
  const char* label;
  const char* placeholder;
};

inline constexpr auto kAuditFilters = std::to_array<AuditFilter>({
    {"module", "--module NAME", "A name, or a glob such as 'mylib.*'", "Module",
     "mylib.*"},
    {"distribution", "--distribution NAME[==VERSION]", "Any module of it",
     "Distribution", "numpy==2.4.6"},
    {"digest", "--digest SHA256", "As in 'ls --json'", "File digest", ""},
    {"release", "--release REF", "Only this release", "Release", "prod@41"},
    {"kind", "--kind KIND",
     "Such as import, fetch, shadowed, publish or denied", "Kind", "import"},
    {"host", "--on HOST", "Only this host", "Host", ""},
    {"user", "--user NAME", "A user of a host", "User", ""},
    {"identity", "--identity NAME", "A token's name", "Token's name", ""},
    {"since", "--since TIME", "Such as 2h, 2027-01-02 or 2027-01-02T14:30:00Z",
     "Since (UTC)", "2h"},
    {"until", "--until TIME", "A date alone means its end", "Until (UTC)",
     "2027-01-02"},
});

// What someone typed for each filter, by name. An empty text filters nothing.
using AuditQuery = std::map<std::string, std::string>;

// Times are as for ParseTimeSpan; "until" takes in the whole day or minute.
absl::StatusOr<v1::SearchRequest::Filter> ParseAuditQuery(AuditQuery query,
                                                          absl::TimeZone zone);

// How a record reads in a table, on a terminal or a page.
struct AuditRow {
  // `set` is the record's, or null. `module_glob` is what was searched for.
  AuditRow(const v1::Record& record, const ModuleSet* set,
           const std::string& module_glob);

  std::string source;   // "host" or "server": whose word it is.
  std::string host;     // Its name, or else its address.
  std::string modules;  // A few of those that a host imported.
  std::string detail;
};

}  // namespace modcast

#endif  // MODCAST_REPORTS_AUDIT_H_
