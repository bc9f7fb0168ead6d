#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

// "90d" is from now; a day is good to its end.
absl::StatusOr<absl::Time> ParseExpiry(const std::string& text) {
  if (const auto length = ParseLengthOfTime(text); length.ok())
    return absl::Now() + *length;
  ASSIGN_OR_RETURN(const TimeSpan span,
                   ParseTimeSpan(text, absl::Now(), absl::LocalTimeZone()));
  return span.end;
}

report::Token Report(const v1::Token& token) {
  report::Token out;
  out.set_name(token.name());
  out.set_role(token.role());
  *out.mutable_channels() = token.channels();
  *out.mutable_distributions() = token.distributions();
  if (token.has_created())
    out.set_created(FormatUtc(FromProto(token.created())));
  if (token.has_expires())
    out.set_expires(FormatUtc(FromProto(token.expires())));
  const bool expired =
      token.has_expires() && FromProto(token.expires()) <= absl::Now();
  out.set_state(token.revoked() ? "revoked" : expired ? "expired" : "active");
  return out;
}

}  // namespace

absl::Status TokenCreateCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  v1::CreateTokenRequest request;
  v1::Token& token = *request.mutable_token();
  token.set_name(arguments.name);
  token.set_role(arguments.role);
  token.mutable_channels()->Add(arguments.channels.begin(),
                                arguments.channels.end());
  token.mutable_distributions()->Add(arguments.only.begin(),
                                     arguments.only.end());
  if (!arguments.expires.empty()) {
    ASSIGN_OR_RETURN(const absl::Time expires, ParseExpiry(arguments.expires));
    *token.mutable_expires() = ToProto(expires);
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse response,
                   server->CreateToken(request));
  report::Token report = Report(token);
  report.set_secret(response.secret());
  arguments.json ? PrintJson(report) : PrintLine(response.secret());
  return absl::OkStatus();
}

absl::Status TokenListCommand(const Context& context) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "ROLE", "STATE", "CHANNELS", "DISTRIBUTIONS", "EXPIRES"}};
  const auto globs = [](const auto& list) {
    return list.empty() ? "*" : absl::StrJoin(list, " ");
  };
  RETURN_IF_ERROR(server->ListTokens([&](const v1::Token& token) {
    const report::Token report = Report(token);
    if (context.arguments.json) PrintJson(report);
    rows.push_back({token.name(), token.role(), report.state(),
                    globs(token.channels()), globs(token.distributions()),
                    token.has_expires() ? report.expires() : "never"});
    return absl::OkStatus();
  }));
  if (!context.arguments.json) PrintTable(rows);
  return absl::OkStatus();
}

absl::Status TokenRevokeCommand(const Context& context) {
  v1::RevokeTokenRequest request;
  request.set_name(context.arguments.name);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  RETURN_IF_ERROR(server->RevokeToken(request));
  report::Revocation report;
  report.set_name(request.name());
  context.arguments.json ? PrintJson(report) : Say("Revoked " + request.name());
  if (request.name() == "admin") {
    Say("To make a new one, start the server with --reset-admin-token.");
  }
  return absl::OkStatus();
}

absl::Status GcCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  v1::CollectRequest request;
  request.set_keep_moves(arguments.limit);
  request.set_dry_run(arguments.dry_run);
  if (!arguments.filter.since.empty()) {
    ASSIGN_OR_RETURN(const TimeSpan span,
                     ParseTimeSpan(arguments.filter.since, absl::Now(),
                                   absl::LocalTimeZone()));
    *request.mutable_keep_since() = ToProto(span.begin);
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::CollectResponse response,
                   server->Collect(request));
  report::Collection report;
  *report.mutable_releases() = response.releases();
  report.set_freed_bytes(static_cast<double>(response.freed_bytes()));
  if (arguments.json) {
    PrintJson(report);
    return absl::OkStatus();
  }
  for (const std::string& id : response.releases()) PrintLine(id);
  const std::string releases = Plural(response.releases_size(), "release");
  Say(arguments.dry_run ? "Dry run: would drop " + releases
                        : absl::StrCat("Dropped ", releases, ", and freed ",
                                       FormatBytes(response.freed_bytes())));
  return absl::OkStatus();
}

absl::Status BackupCommand(const Context& context) {
  const fs::path target = context.directory / context.arguments.name;
  if (Exists(target)) {
    return absl::AlreadyExistsError(context.arguments.name +
                                    " exists; name a new file");
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  uint64_t size = 0;
  RETURN_IF_ERROR(ReplaceFileWith(
      target,
      [&](const File& file) {
        return server->Backup([&](const v1::BackupResponse& response) {
          size += response.data().size();
          return file.Write(response.data());
        });
      },
      {.mode = 0600, .sync = true}));
  report::Backup report;
  report.set_path(target);
  report.set_size(static_cast<double>(size));
  context.arguments.json
      ? PrintJson(report)
      : Say(absl::StrCat("Wrote ", FormatBytes(size), " to ", target.string()));
  return absl::OkStatus();
}

}  // namespace modcast
