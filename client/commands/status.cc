#include "absl/time/clock.h"
#include "base/times.h"
#include "client/cli/command.h"
#include "client/settings/key_files.h"
#include "proto/conversions.h"
#include "release/version.h"

namespace modcast {
namespace {

absl::Status AskServer(const Context& context, report::Status& report) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer(/*inspecting=*/false));
  ASSIGN_OR_RETURN(const v1::WhoAmIResponse self, server->WhoAmI());
  report.set_server_version(self.server_version());
  report.set_identity(self.identity());
  report.set_role(self.role());
  if (self.has_expires()) {
    constexpr absl::Duration kNotice = absl::Hours(14 * 24);
    report.set_expires(FormatUtc(FromProto(self.expires())));
    if (FromProto(self.expires()) < absl::Now() + kNotice) {
      Say("modcast: the token expires soon, at " + report.expires());
    }
  }
  const absl::StatusOr<Resolved> resolved = context.ResolveTrusted(*server, "");
  if (absl::IsNotFound(resolved.status()) ||
      absl::IsPermissionDenied(resolved.status())) {
    report.set_channel_error(std::string(resolved.status().message()));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(resolved.status());
  report.set_release(resolved->release->id().Hex());
  if (resolved->move) report.set_generation(resolved->move->generation);
  if (resolved->signer) report.set_signer(resolved->signer->Hex());
  return absl::OkStatus();
}

// A trust file that is of no use is listed without keys; AskServer says why.
void ListTrust(const Settings& settings, report::Status& report) {
  if (settings.trust_file.empty()) return;
  report.set_trust_file(Printable(settings.trust_file.string()));
  for (const auto& [key, name] :
       ReadTrustFile(settings.trust_file).value_or(Trust())) {
    report::Key& entry = *report.add_trusted_keys();
    entry.set_key(key.Hex());
    entry.set_name(name);
  }
}

absl::Status AskAgent(const Context& context, report::Status& report) {
  report::Agent& state = *report.mutable_agent();
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  report.set_cache(agent.cache());
  ASSIGN_OR_RETURN(const std::optional<StatusReply> reply, agent.Status());
  if (reply) {
    state.set_running(true);
    state.set_pid(reply->pid);
    state.set_busy(reply->busy);
  }
  return absl::OkStatus();
}

void PrintStatus(const report::Status& report) {
  Rows rows = {{"server", report.server()}};
  if (report.has_identity()) {
    rows[0][1] += ", version " + report.server_version();
    rows.push_back(
        {"token", absl::StrCat(report.identity(), " (", report.role(), ")")});
    rows.push_back({"channel", report.has_release()
                                   ? absl::StrCat(report.channel(), " is ",
                                                  ShortId(report.release()))
                                   : report.channel_error()});
  }
  rows.push_back(
      {"trust", report.has_trust_file()
                    ? absl::StrCat(report.trust_file(), ", ",
                                   Plural(report.trusted_keys_size(), "key"))
                    : "not set, so signatures are not checked"});
  for (const report::Key& key : report.trusted_keys()) {
    rows.push_back({"", absl::StrCat(ShortId(key.key()), " ", key.name(),
                                     key.key() == report.signer()
                                         ? ", which signed " + report.channel()
                                         : "")});
  }
  if (report.has_cache()) rows.push_back({"cache", report.cache()});
  const report::Agent& agent = report.agent();
  rows.push_back(
      {"agent", agent.running()
                    ? absl::StrCat("pid ", agent.pid(),
                                   agent.busy() ? ", busy" : ", idle")
                    : "not running"});
  PrintTable(rows);
}

absl::Status StatusCommand(const Context& context) {
  report::Status report;
  report.set_version(kVersion);
  report.set_server(Access{.servers = context.settings.servers}.Describe());
  report.set_channel(context.settings.channel.str());
  ListTrust(context.settings, report);
  const absl::Status host = AskAgent(context, report);
  absl::Status status = AskServer(context, report);
  status.Update(host);
  report.set_ok(status.ok());
  if (!status.ok()) report.set_error(Printable(status.message()));
  context.json ? PrintJson(report) : PrintStatus(report);
  return status;
}

const Command kStatus("status", Task::kRun,
                      "Check the server, the token, the cache and the agent",
                      "modcast status", StatusCommand);

}  // namespace
}  // namespace modcast
