#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "client/agent/view_messages.h"
#include "client/cache/eviction.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "client/launch/inheritance.h"
#include "client/publish/python.h"
#include "client/settings/key_files.h"
#include "proto/conversions.h"
#include "release/version.h"

namespace modcast {
namespace {

// Lays the whole release out for the Python of the settings.
absl::StatusOr<report::Directory> CompleteView(Context context) {
  if (!context.arguments.ref.empty()) {
    ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(context.arguments.ref));
    context.environment["MODCAST_CHANNEL"] = ref.str();
    context.environment.erase(kReleaseVariable);
  }
  context.environment["MODCAST_FETCH"] = "all";
  ASSIGN_OR_RETURN(const Python python, Python::Probe(context.settings.python));
  Message request = context.AgentRequest("attach");
  WriteTarget({python.interpreter, {.magic = python.magic}}, request);
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const auto call = [&] {
    ProgressBar bar;
    return agent.Call(request, [&](uint64_t done, uint64_t total) {
      bar.Update("Fetching", done, total);
    });
  };
  ASSIGN_OR_RETURN(const Message reply, call());
  if (!reply.Get("warning").empty()) Say("modcast: " + reply.Get("warning"));
  if (const std::string& unfit = reply.Get("pending"); !unfit.empty()) {
    Say(absl::StrCat(
        "modcast: the release has no wheel for this ",
        python.interpreter.Name(), " of ",
        Abridge(std::vector<std::string>(absl::StrSplit(unfit, '/')))));
  }
  report::Directory report;
  report.set_release(reply.Get("release"));
  report.set_path(reply.Get("site"));
  return report;
}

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
  ASSIGN_OR_RETURN(const std::optional<Message> reply, agent.Status());
  if (uint32_t pid = 0; reply && absl::SimpleAtoi(reply->Get("pid"), &pid)) {
    state.set_running(true);
    state.set_pid(pid);
    state.set_busy(!reply->Get("busy").empty());
  }
  return absl::OkStatus();
}

void PrintStatus(const report::Status& report) {
  std::vector<std::vector<std::string>> rows = {{"server", report.server()}};
  if (report.has_identity()) {
    rows[0][1] += ", version " + report.server_version();
    rows.push_back(
        {"token", absl::StrCat(report.identity(), " (", report.role(), ")")});
    rows.push_back({"channel", report.has_release()
                                   ? absl::StrCat(report.channel(), " is ",
                                                  report.release().substr(
                                                      0, Digest::kShortHexSize))
                                   : report.channel_error()});
  }
  rows.push_back(
      {"trust", report.has_trust_file()
                    ? absl::StrCat(report.trust_file(), ", ",
                                   Plural(report.trusted_keys_size(), "key"))
                    : "not set, so signatures are not checked"});
  for (const report::Key& key : report.trusted_keys()) {
    rows.push_back({"", absl::StrCat(key.key().substr(0, Digest::kShortHexSize),
                                     " ", key.name(),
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

}  // namespace

absl::Status PathCommand(const Context& context) {
  const fs::path link = context.directory / context.arguments.link;
  std::error_code ignored;
  if (!context.arguments.link.empty() && Exists(link) &&
      !fs::is_symlink(link, ignored)) {
    return absl::AlreadyExistsError(
        context.arguments.link +
        " exists and is not a symlink; name another path");
  }
  ASSIGN_OR_RETURN(const report::Directory report, CompleteView(context));
  if (!context.arguments.link.empty()) {
    ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
    RETURN_IF_ERROR(ReplaceSymlink(link, report.path()));
    RETURN_IF_ERROR(PinThroughLink(CacheLayout(agent.cache()), link));
  }
  context.arguments.json ? PrintJson(report) : PrintBytes(report.path() + "\n");
  return absl::OkStatus();
}

absl::Status PrefetchCommand(const Context& context) {
  ASSIGN_OR_RETURN(const report::Directory report, CompleteView(context));
  if (context.arguments.json) {
    PrintJson(report);
  } else {
    Say(absl::StrCat("Release ",
                     report.release().substr(0, Digest::kShortHexSize),
                     " is in the cache"));
  }
  return absl::OkStatus();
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
  context.arguments.json ? PrintJson(report) : PrintStatus(report);
  return status;
}

absl::Status AgentStartCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  RETURN_IF_ERROR(agent.Connect().status());
  report::Start report;
  report.set_cache(agent.cache());
  context.arguments.json ? PrintJson(report)
                         : PrintBytes(report.cache() + "\n");
  return absl::OkStatus();
}

absl::Status AgentStopCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  ASSIGN_OR_RETURN(const bool stopped,
                   agent.Stop(context.AgentRequest("stop")));
  report::Stop report;
  report.set_stopped(stopped);
  if (context.arguments.json) {
    PrintJson(report);
  } else {
    Say(stopped ? "The agent has stopped" : "No agent is running");
  }
  return absl::OkStatus();
}

}  // namespace modcast
