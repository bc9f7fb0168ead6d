#ifndef MODCAST_REPORTS_AUDIT_ROW_H_
#define MODCAST_REPORTS_AUDIT_ROW_H_

#include <string>

#include "modcast/v1/audit.pb.h"
#include "release/audit_record.h"

namespace modcast {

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

#endif  // MODCAST_REPORTS_AUDIT_ROW_H_
