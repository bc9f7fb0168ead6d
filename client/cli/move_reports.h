#ifndef MODCAST_CLIENT_CLI_MOVE_REPORTS_H_
#define MODCAST_CLIENT_CLI_MOVE_REPORTS_H_

#include <string>
#include <vector>

#include "client/cli/reports.pb.h"
#include "modcast/v1/common.pb.h"
#include "release/signature.h"

namespace modcast {

// Where a move points, without why, when or by whom it was made.
report::Move ReportState(const v1::Move& move);

// "1a2b3c4d5e6f", or "1a2b3c4d5e6f, 10% on 6f5e4d3c2b1a".
std::string DescribeState(const report::Move& move);

// Prints `moves`, with what their signatures say.
void PrintMoves(const std::vector<v1::Move>& moves, const Trust& trust,
                bool json);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_MOVE_REPORTS_H_
