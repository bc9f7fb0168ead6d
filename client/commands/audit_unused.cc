#include "client/cli/command.h"
#include "reports/audit.h"

namespace modcast {
namespace {

struct AuditUnusedOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref);
    flags.Word("--since TIME", since, "Such as 30d or 2027-01-02");
  }

  std::string ref;
  std::string since;
};

absl::Status AuditUnusedCommand(const Context& context,
                                const AuditUnusedOptions& options) {
  ASSIGN_OR_RETURN(const Ref ref, context.RefOrChannel(options.ref));
  ASSIGN_OR_RETURN(
      const auto filter,
      ParseAuditQuery({{"since", options.since}}, absl::LocalTimeZone()));
  v1::ListUnusedRequest request;
  request.set_ref(ref.str());
  *request.mutable_since() = filter.since();
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  Rows rows = {{"DISTRIBUTION", "UNUSED", "SIZE"}};
  ASSIGN_OR_RETURN(const auto all, server->ListUnused(request));
  for (const v1::Unused& unused : all) {
    report::Unused report;
    report.set_distribution(unused.distribution());
    report.set_version(unused.version());
    if (!unused.module().empty()) report.set_module(unused.module());
    report.set_size(static_cast<double>(unused.size()));
    if (context.json) PrintJson(report);
    rows.push_back({unused.distribution(),
                    report.has_module() ? unused.module() : "(all of it)",
                    FormatBytes(unused.size())});
  }
  if (context.json) return absl::OkStatus();
  rows.size() > 1 ? PrintTable(rows) : Say("Every module has been imported");
  return absl::OkStatus();
}

const Command kAuditUnused("audit unused", Task::kAudit,
                           "List what a release has that nobody imports",
                           "modcast audit unused prod --since 30d",
                           AuditUnusedCommand);

}  // namespace
}  // namespace modcast
