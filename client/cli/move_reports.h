#ifndef MODCAST_CLIENT_CLI_MOVE_REPORTS_H_
#define MODCAST_CLIENT_CLI_MOVE_REPORTS_H_

#include <string>

#include "client/cli/context.h"
#include "client/cli/reports.pb.h"
#include "modcast/v1/common.pb.h"

namespace modcast {

// Where a move points, without why, when or by whom it was made.
report::Move ReportState(const v1::Move& move);

// "1a2b3c4d5e6f", or "1a2b3c4d5e6f, 10% on 6f5e4d3c2b1a".
std::string DescribeState(const report::Move& move);

// Prints the moves that `list` streams, with what their signatures say.
absl::Status PrintMoves(
    const Context& context,
    absl::FunctionRef<absl::Status(Server&, Server::Reader<v1::Move>)> list);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_MOVE_REPORTS_H_
