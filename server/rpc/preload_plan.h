#ifndef MODCAST_SERVER_RPC_PRELOAD_PLAN_H_
#define MODCAST_SERVER_RPC_PRELOAD_PLAN_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "release/selection.h"

namespace modcast {

// The trees that a program needs in order to import the top-level `names`, in
// order of use, less those that do not fit in kMaxPreloadSize.
std::vector<Node> TreesToPreload(const Selection& selection,
                                 absl::Span<const std::string> names,
                                 const BytecodeKey& bytecode);

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_PRELOAD_PLAN_H_
