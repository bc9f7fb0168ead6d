#include "client/cli/complete_view.h"

#include "base/console.h"
#include "base/text.h"
#include "client/cli/output.h"
#include "client/launch/inheritance.h"
#include "client/launch/installation.h"
#include "client/launch/python.h"

namespace modcast {

absl::StatusOr<report::Directory> CompleteView(Context context,
                                               const std::string& ref,
                                               bool is_for_user) {
  if (!ref.empty()) {
    ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
    context.environment["MODCAST_CHANNEL"] = parsed.str();
    context.environment.erase(kReleaseVariable);
  }
  context.environment["MODCAST_FETCH"] = "all";
  ASSIGN_OR_RETURN(const Python python, Python::Probe(context.settings.python));
  Sender sender{context.directory, context.environment, python.target(),
                python.executable};
  ASSIGN_OR_RETURN(sender.bootstrap, FindBootstrap());
  AttachRequest request;
  request.lasting = is_for_user;
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  ASSIGN_OR_RETURN(
      const ViewReply reply,
      agent.Call(sender, request,
                 std::bind_front(ProgressBar().Callback(), "Fetching")));
  if (!reply.warning.empty()) Say("modcast: " + reply.warning);
  if (!reply.pending.empty()) {
    Say(absl::StrCat("modcast: the release has no wheel for this ",
                     python.interpreter.Name(), " of ",
                     Abridge(reply.pending)));
  }
  report::Directory report;
  report.set_release(reply.release.Hex());
  report.set_path(reply.site);
  report.set_prefix(reply.prefix);
  report.set_python(reply.prefix + "/bin/python");
  return report;
}

}  // namespace modcast
