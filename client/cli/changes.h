#ifndef MODCAST_CLIENT_CLI_CHANGES_H_
#define MODCAST_CLIENT_CLI_CHANGES_H_

#include <string>
#include <vector>

#include "client/cli/reports.pb.h"
#include "release/difference.h"

namespace modcast {

// A row for each distribution that differs. With `trees`, the row of one that
// changed is followed by a row for each of its files that did.
absl::StatusOr<std::vector<report::Change>> ListChanges(const Release* before,
                                                        const Release& after,
                                                        DirectorySource* trees);

// "+ numpy 2.4.6", "~ mylib", "    ~ mylib/util.py".
std::string FormatChange(const report::Change& change);

// The first few of them, on stderr.
void SayChanges(absl::Span<const report::Change> changes);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_CHANGES_H_
