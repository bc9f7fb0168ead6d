#include "reports/audit_row.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace modcast {

AuditRow::AuditRow(const v1::Record& record, const ModuleSet* set,
                   const std::string& module_glob)
    : source(SourceOf(record.kind(), record.identity())),
      host(record.host().empty() ? record.peer() : record.host()),
      detail(record.detail()) {
  if (source == "server") {
    detail = absl::StrCat(record.ref(), " ", detail);
    absl::StripAsciiWhitespace(&detail);
  } else if (set != nullptr) {
    const std::string glob(Trim(module_glob));
    modules = Abridge(glob.empty() ? set->TopLevel() : set->Matching(glob));
  }
}

}  // namespace modcast
