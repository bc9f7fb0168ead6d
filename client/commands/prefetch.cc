#include "client/cli/command.h"
#include "client/cli/complete_view.h"

namespace modcast {
namespace {

struct PrefetchOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref);
    flags.Python();
  }

  std::string ref;
};

absl::Status PrefetchCommand(const Context& context,
                             const PrefetchOptions& options) {
  ASSIGN_OR_RETURN(const report::Directory report,
                   CompleteView(context, options.ref, /*is_for_user=*/false));
  return context.SayReport(
      report,
      absl::StrCat("Release ", ShortId(report.release()), " is in the cache"));
}

const Command kPrefetch("prefetch", Task::kRun,
                        "Put a whole release in the cache",
                        "modcast prefetch prod", PrefetchCommand);

}  // namespace
}  // namespace modcast
