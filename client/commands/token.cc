#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/times.h"
#include "client/cli/command.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

struct TokenCreateOptions {
  void Declare(Flags& flags) {
    flags.Word("NAME", name, "As the audit log will show it")->required();
    flags.Word("--role read|publish|audit|admin", role, "What it may do")
        ->required();
    flags.app().remove_option(flags.app().get_option("--channel"));
    flags.Repeated("--channel GLOB", channels, "It may use only these");
    flags.Repeated("--distribution GLOB", distributions,
                   "It may change only these");
    flags.Word("--expires TIME", expires, "Such as 90d or 2027-06-30");
  }

  std::string name;
  std::string role;
  std::vector<std::string> channels;
  std::vector<std::string> distributions;
  std::string expires;
};

struct TokenRevokeOptions {
  void Declare(Flags& flags) {
    flags.Word("NAME", name, "The token's name")->required();
  }

  std::string name;
};

// "90d" is from now; a day is good to its end.
absl::StatusOr<absl::Time> ParseExpiry(const std::string& text) {
  if (const auto length = ParseLengthOfTime(text); length.ok())
    return absl::Now() + *length;
  ASSIGN_OR_RETURN(const TimeSpan span,
                   ParseTimeSpan(text, absl::Now(), absl::LocalTimeZone()));
  return span.end;
}

report::Token ReportToken(const v1::Token& token) {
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

absl::Status TokenCreateCommand(const Context& context,
                                const TokenCreateOptions& options) {
  v1::CreateTokenRequest request;
  v1::Token& token = *request.mutable_token();
  token.set_name(options.name);
  token.set_role(options.role);
  token.mutable_channels()->Add(options.channels.begin(),
                                options.channels.end());
  token.mutable_distributions()->Add(options.distributions.begin(),
                                     options.distributions.end());
  if (!options.expires.empty()) {
    ASSIGN_OR_RETURN(const absl::Time expires, ParseExpiry(options.expires));
    *token.mutable_expires() = ToProto(expires);
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse response,
                   server->CreateToken(request));
  report::Token report = ReportToken(token);
  report.set_secret(response.secret());
  context.json ? PrintJson(report) : PrintLine(response.secret());
  return absl::OkStatus();
}

absl::Status TokenListCommand(const Context& context) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  Rows rows = {
      {"NAME", "ROLE", "STATE", "CHANNELS", "DISTRIBUTIONS", "EXPIRES"}};
  const auto globs = [](const auto& list) {
    return list.empty() ? "*" : absl::StrJoin(list, " ");
  };
  ASSIGN_OR_RETURN(const auto tokens, server->ListTokens());
  for (const v1::Token& token : tokens) {
    const report::Token report = ReportToken(token);
    if (context.json) PrintJson(report);
    rows.push_back({token.name(), token.role(), report.state(),
                    globs(token.channels()), globs(token.distributions()),
                    token.has_expires() ? report.expires() : "never"});
  }
  if (!context.json) PrintTable(rows);
  return absl::OkStatus();
}

absl::Status TokenRevokeCommand(const Context& context,
                                const TokenRevokeOptions& options) {
  v1::RevokeTokenRequest request;
  request.set_name(options.name);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  RETURN_IF_ERROR(server->RevokeToken(request));
  report::Revocation report;
  report.set_name(request.name());
  context.json ? PrintJson(report) : Say("Revoked " + request.name());
  if (request.name() == "admin") {
    Say("To make a new one, start the server with --reset-admin-token.");
  }
  return absl::OkStatus();
}

const Command kToken(
    "token", Task::kAdminister, "Create, list or revoke tokens",
    "modcast token create ci --role publish --channel staging");

const Command kTokenCreate(
    "token create", Task::kAdminister,
    "Make a token, and print its secret, once",
    "modcast token create hosts --role read --channel prod > token",
    TokenCreateCommand);

const Command kTokenList("token list", Task::kAdminister, "List the tokens",
                         "modcast token list", TokenListCommand);

const Command kTokenRevoke("token revoke", Task::kAdminister,
                           "Make a token stop working",
                           "modcast token revoke hosts", TokenRevokeCommand);

}  // namespace
}  // namespace modcast
