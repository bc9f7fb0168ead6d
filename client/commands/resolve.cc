#include "client/cli/command.h"

namespace modcast {
namespace {

struct ResolveCommandOptions {
  void Declare(Flags& flags) { flags.Ref(ref); }

  std::string ref;
};

absl::Status ResolveCommand(const Context& context,
                            const ResolveCommandOptions& options) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer(/*inspecting=*/false));
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveTrusted(*server, options.ref));
  report::Resolution report;
  report.set_release(resolved.release->id().Hex());
  if (resolved.move) {
    report.set_channel(resolved.move->channel.str());
    report.set_generation(resolved.move->generation);
  }
  if (resolved.signer) report.set_signer(resolved.signer->Hex());
  return context.PrintReport(report, report.release());
}

const Command kResolve("resolve", Task::kInspect,
                       "Print the id of the release that a ref names",
                       "modcast resolve prod", ResolveCommand);

}  // namespace
}  // namespace modcast
