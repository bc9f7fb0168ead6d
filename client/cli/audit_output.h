#ifndef MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_
#define MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_

#include <string>
#include <utility>

#include "base/status.h"
#include "client/cli/arguments.h"
#include "modcast/v1/audit.pb.h"

namespace modcast {

// Prints records as text, JSON or CSV, as the arguments say.
class RecordPrinter {
 public:
  explicit RecordPrinter(const Arguments& arguments) : arguments_(arguments) {}

  absl::Status Print(const v1::SearchResponse& page);
  // Gives an empty CSV its heading too.
  void Finish() { Print({}).IgnoreError(); }

 private:
  const Arguments& arguments_;
  bool started_ = false;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_AUDIT_OUTPUT_H_
