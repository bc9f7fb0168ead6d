// The commands for the audit log, the fleet and the server.

#include <array>

#include "client/cli/syntax.h"

namespace modcast {
namespace {

void AddSince(CLI::App& app, Arguments& out) {
  AddWord(app, "--since", out.filter.since,
          "Such as 2h, 2027-01-02 or 2027-01-02T14:30:00Z")
      ->type_name("TIME");
}

void AddFleetFilters(CLI::App& app, Arguments& out) {
  AddWord(app, "--release", out.filter.release, "Only this release")
      ->type_name("REF");
  AddWord(app, "--on", out.filter.host, "Only this host")->type_name("HOST");
}

void DeclareAudit(CLI::App& app, Arguments& out) {
  Arguments::Filter& filter = out.filter;
  AddWord(app, "--module", filter.module, "A name, or a glob such as 'mylib.*'")
      ->type_name("NAME");
  AddWord(app, "--distribution", filter.distribution, "Any module of it")
      ->type_name("NAME[==VERSION]");
  AddWord(app, "--digest", filter.digest, "A file, as 'ls --json' gives it")
      ->type_name("SHA256");
  AddFleetFilters(app, out);
  AddWord(app, "--identity", filter.identity, "A token's name")
      ->type_name("NAME");
  AddWord(app, "--user", filter.user, "A user of a host")->type_name("NAME");
  AddWord(app, "--kind", filter.kind,
          "Such as import, fetch, shadowed, publish or denied")
      ->type_name("KIND");
  AddSince(app, out);
  AddWord(app, "--until", filter.until, "A day or a minute is taken in whole")
      ->type_name("TIME");
  app.add_flag("-r,--reverse", out.reverse, "Newest first");
  AddLimit(app, out);
  app.add_flag("-f,--follow", out.follow, "Go on with new records as they come")
      ->excludes("--reverse", "--limit");
  app.add_flag("--csv", out.csv, "Report in CSV")->excludes("--json");
}

void DeclareTokenCreate(CLI::App& app, Arguments& out) {
  AddWord(app, "NAME", out.name, "As the audit log will show it")->required();
  AddWord(app, "--role", out.role, "read, publish, audit or admin")
      ->type_name("ROLE")
      ->required();
  app.remove_option(app.get_option("--channel"));
  AddRepeated(app, "--channel", out.channels, "GLOB", "It may use only these");
  AddRepeated(app, "--distribution", out.only, "GLOB",
              "It may change only these");
  AddWord(app, "--expires", out.expires, "Such as 90d or 2027-06-30")
      ->type_name("TIME");
}

void DeclareGc(CLI::App& app, Arguments& out) {
  app.add_option("--keep-moves", out.limit,
                 "Keep only each channel's last N releases")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
  AddWord(app, "--keep-since", out.filter.since,
          "Keep only the releases in use since then, such as 90d")
      ->type_name("TIME");
  app.add_flag("--dry-run", out.dry_run, "List the releases that would go");
}

constexpr auto kAuditCommands = std::to_array<Command>({
    {"checkpoint", "Save the log's head, to verify against later",
     "modcast audit checkpoint audit.head", AuditCheckpointCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "FILE", out.name, "Where to save it")->required();
     }},
    {"verify", "Check that the log is unaltered",
     "modcast audit verify --checkpoint audit.head", AuditVerifyCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "--checkpoint", out.name, "And that it extends this")
           ->type_name("FILE");
     }},
    {"unused", "List what a release has that nobody imports",
     "modcast audit unused prod --since 30d", AuditUnusedCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out);
       AddSince(app, out);
     }},
});

constexpr auto kTokenCommands = std::to_array<Command>({
    {"create", "Make a token, and print its secret, once",
     "modcast token create hosts --role read --channel prod > token",
     TokenCreateCommand, DeclareTokenCreate},
    {"list", "List the tokens", "modcast token list", TokenListCommand,
     DeclareNothing},
    {"revoke", "Make a token stop working", "modcast token revoke hosts",
     TokenRevokeCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "NAME", out.name, "The token's name")->required();
     }},
});

constexpr auto kCommands = std::to_array<Command>({
    {"audit", "Show who fetched, imported or changed what",
     "modcast audit --module mylib.tax --release prod@41 --since 2d",
     AuditCommand, DeclareAudit, kAuditCommands},
    {"fleet", "Show the hosts and their running processes, by release",
     "modcast fleet --release prod@41", FleetCommand, AddFleetFilters},
    {"token", "Create, list or revoke tokens",
     "modcast token create ci --role publish --channel staging", nullptr,
     DeclareNothing, kTokenCommands},
    {"gc", "Drop what the server need not keep; by default, no release",
     "modcast gc --keep-moves 50 --keep-since 90d", GcCommand, DeclareGc},
    {"backup", "Save a consistent copy of the server's database",
     "modcast backup modcast.db", BackupCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "FILE", out.name, "A new file")->required();
     }},
});

}  // namespace

std::span<const Command> AdminCommands() { return kCommands; }

}  // namespace modcast
