#include "client/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>
#include <span>
#include <utility>

#include "base/text.h"
#include "base/times.h"
#include "release/version.h"

namespace modcast {
namespace {

void AddSetting(CLI::App& app, Arguments& out, const std::string& flag,
                const std::string& variable, const std::string& type,
                const std::string& help) {
  app.add_option_function<std::string>(
         flag,
         [&out, variable](const std::string& text) {
           out.settings[variable] = text;
         },
         absl::StrCat(help, " [", variable, "]"))
      ->type_name(type)
      // An empty value, from an unset shell variable, must not mean the
      // default.
      ->check([](const std::string& text) {
        return Trim(text).empty() ? "it is empty" : "";
      })
      ->group("Settings");
}

void AddSwitch(CLI::App& app, Arguments& out, const std::string& flag,
               const std::string& variable, const std::string& value,
               const std::string& help) {
  app.add_flag_callback(
         flag, [&out, variable, value] { out.settings[variable] = value; },
         absl::StrCat(help, " [", variable, "=", value, "]"))
      ->group("Settings");
}

void AddCommonFlags(CLI::App& app, Arguments& out) {
  app.add_flag("--json", out.json, "Report in JSON, one object a line");
  AddSetting(app, out, "--server", "MODCAST_SERVER", "HOST:PORT", "The server");
  AddSetting(app, out, "--token-file", "MODCAST_TOKEN_FILE", "FILE",
             "Holds the token");
  AddSetting(app, out, "--ca-file", "MODCAST_CA_FILE", "FILE",
             "Certificates to trust");
  AddSetting(app, out, "--channel", "MODCAST_CHANNEL", "REF", "Default: main");
  AddSetting(app, out, "--cache-dir", "MODCAST_CACHE_DIR", "DIR",
             "This host's cache");
  AddSetting(app, out, "--cache-size", "MODCAST_CACHE_SIZE", "SIZE",
             "Default: 10GiB");
  AddSetting(app, out, "--host", "MODCAST_HOST", "NAME", "This host's name");
  AddSetting(app, out, "--fetch", "MODCAST_FETCH", "MODE", "auto, used or all");
  AddSwitch(app, out, "--offline", "MODCAST_OFFLINE", "1",
            "Use only the cache");
}

void AddPython(CLI::App& app, Arguments& out) {
  AddSetting(app, out, "--python", "MODCAST_PYTHON", "EXE", "Default: python3");
}

CLI::Option* AddWord(CLI::App& app, const std::string& name, std::string& out,
                     const std::string& help) {
  return app.add_option(name, out, help)
      ->type_name("")
      ->check([](const std::string& text) {
        if (Trim(text).empty()) return "it is empty";
        return IsUtf8(text) ? "" : "it is not UTF-8";
      });
}

CLI::Option* AddRef(CLI::App& app, Arguments& out) {
  return AddWord(app, "REF", out.ref,
                 "A channel, CHANNEL@N, or a release's id");
}

// A flag that takes one value each time it is given.
template <typename T>
CLI::Option* AddRepeated(CLI::App& app, const std::string& flag,
                         std::vector<T>& out, const std::string& type,
                         const std::string& help) {
  return app.add_option(flag, out, help)
      ->allow_extra_args(false)
      ->type_name(type);
}

void AddMoveFlags(CLI::App& app, Arguments& out) {
  app.add_option("-m,--message", out.message, "Why, for the log")
      ->type_name("TEXT");
  AddWord(app, "--if-at", out.if_at, "Move only if the channel is at this ref")
      ->type_name("REF");
}

void AddLimit(CLI::App& app, Arguments& out) {
  app.add_option("-n,--limit", out.limit, "Show only this many")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
}

void AddWaitFlags(CLI::App& app, Arguments& out) {
  app.add_flag(
      "--wait", out.wait,
      "Return when the hosts with processes on the channel have the release");
  const auto parse = [&out](const std::string& text) {
    const absl::StatusOr<absl::Duration> time = ParseLengthOfTime(text);
    if (!time.ok())
      throw CLI::ValidationError("--timeout",
                                 std::string(time.status().message()));
    out.timeout = *time;
  };
  app.add_option_function<std::string>(
         "--timeout", parse, "Then name the hosts that do not (default: 1m)")
      ->type_name("TIME")
      ->needs("--wait");
}

void DeclarePromote(CLI::App& app, Arguments& out) {
  AddRef(app, out)->required();
  AddWord(app, "CHANNEL", out.other_ref, "It is created if it is new")
      ->required();
  AddRepeated(app, "--only", out.only, "DIST",
              "Take just this distribution, and keep the channel's others");
  app.add_option("--percent", out.percent, "Move only this share of hosts")
      ->type_name("N")
      ->check(CLI::Range(1, 100).description(""));
  AddMoveFlags(app, out);
  AddWaitFlags(app, out);
}

void DeclareYank(CLI::App& app, Arguments& out) {
  AddRef(app, out);
  AddWord(app, "--distribution", out.filter.distribution,
          "Every release that holds this")
      ->type_name("NAME==VERSION");
  AddWord(app, "--digest", out.filter.digest,
          "Every release that holds this file")
      ->type_name("SHA256");
  AddWord(app, "-m,--message", out.message, "Why; refused hosts show it")
      ->type_name("TEXT");
  app.add_flag("--force", out.force,
               "Even if a channel points at such a release");
  app.add_flag("--undo", out.undo, "Lift the yank")->excludes("--force");
  app.parse_complete_callback([&app] {
    if (app.count("REF") + app.count("--distribution") +
            app.count("--digest") !=
        1) {
      throw CLI::RequiredError(
          "Exactly one of REF, --distribution and --digest");
    }
  });
}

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

void DeclarePublish(CLI::App& app, Arguments& out) {
  app.add_option("INPUT", out.inputs,
                 "A wheel, .py file, package, project, virtual environment,\n"
                 "requirements.txt, pylock.toml, or a directory of modules")
      ->type_name("");
  AddMoveFlags(app, out);
  CLI::Option* update = app.add_flag(
      "--update", out.update, "Keep the distributions that are not named");
  app.add_flag("--prune", out.prune,
               "Drop the distributions that are not named")
      ->excludes(update);
  AddRepeated(app, "--only", out.only, "DIST",
              "Take just this distribution from the inputs");
  AddRepeated(app, "--remove", out.remove, "DIST", "Drop this distribution");
  app.add_flag("--dry-run", out.dry_run,
               "Show the difference, and change nothing");
  AddRepeated(app, "--python", out.pythons, "EXE",
              "Compile for this Python (default: python3)");
  AddRepeated(app, "--optimize", out.optimizations, "1|2",
              "Compile for -O or -OO too")
      ->check(CLI::Range(0, 2).description(""));
  AddRepeated(app, "--include", out.include, "GLOB",
              "Take these, though dot-files or the like");
  AddRepeated(app, "--exclude", out.exclude, "GLOB",
              "Leave these out of directories");
  AddRepeated(app, "--prefer", out.prefer, "NAME",
              "This input or distribution wins where two have one path");
  app.add_flag("--allow-syntax-errors", out.allow_syntax_errors,
               "Publish sources that do not compile");
  app.parse_complete_callback([&out] {
    if (out.inputs.empty() && !(out.update && !out.remove.empty())) {
      throw CLI::RequiredError("INPUT (or --update with --remove)");
    }
  });
}

void DeclareRun(CLI::App& app, Arguments& out) {
  AddPython(app, out);
  AddSwitch(app, out, "--no-inherit", "MODCAST_INHERIT", "0",
            "Each new Python asks where the channel is");
  AddSwitch(app, out, "--trace", "MODCAST_TRACE", "1",
            "Show each served import");
  app.add_option("--on-update", out.on_update,
                 "When the channel moves, swap the code in each Python, or "
                 "restart the command")
      ->check(CLI::IsMember({"swap", "restart"}));
  app.add_option("--stop-timeout", out.stop_timeout,
                 "Seconds from SIGTERM to SIGKILL in a restart (default: 30)")
      ->check(CLI::NonNegativeNumber);
  app.prefix_command();
  app.final_callback([&app, &out] {
    const std::vector<std::string> before_dashes = app.remaining();
    if (!before_dashes.empty() && before_dashes[0].starts_with('-')) {
      throw CLI::ExtrasError({before_dashes[0]});
    }
    if (!before_dashes.empty() && !out.inputs.empty()) {
      out.inputs.insert(out.inputs.begin(), "--");
    }
    out.inputs.insert(out.inputs.begin(), before_dashes.begin(),
                      before_dashes.end());
    if (out.inputs.empty()) throw CLI::RequiredError("A command after --");
  });
}

struct Command {
  const char* name;
  const char* summary;
  const char* example;
  absl::Status (*run)(const Context&);
  void (*declare)(CLI::App&, Arguments&);
  std::span<const Command> children;
};

void DeclareNothing(CLI::App& /*app*/, Arguments& /*out*/) {}

constexpr auto kAgentCommands = std::to_array<Command>({
    {"start", "Start it now, and print its cache's directory",
     "modcast agent start", AgentStartCommand, DeclareNothing},
    {"stop", "Stop it, and wait until it has gone", "modcast agent stop",
     AgentStopCommand, DeclareNothing},
});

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

constexpr auto kCacheCommands = std::to_array<Command>({
    {"dir", "Print its directory", "modcast cache dir", CacheDirCommand,
     DeclareNothing},
    {"size", "Print how much disk it takes", "modcast cache size",
     CacheSizeCommand, DeclareNothing},
    {"verify", "Check every file, and repair what is damaged",
     "modcast cache verify", CacheVerifyCommand, DeclareNothing},
    {"prune", "Bring it within its size now",
     "modcast cache prune --cache-size 2GB", CachePruneCommand, DeclareNothing},
    {"clean", "Remove all that no process or link is using",
     "modcast cache clean", CacheCleanCommand, DeclareNothing},
});

constexpr auto kCommands = std::to_array<Command>({
    {"publish", "Make a release of the inputs, and move a channel to it",
     "modcast publish ./mylib requirements.txt --channel staging -m 'Fix "
     "rounding'",
     PublishCommand, DeclarePublish},
    {"run", "Run a command, with its Pythons importing from a channel",
     "modcast run --channel prod -- python -m mylib.job", RunProgramCommand,
     DeclareRun},
    {"promote", "Move a channel to a release", "modcast promote staging prod",
     PromoteCommand, DeclarePromote},
    {"rollback", "Undo a channel's last move, with a new move",
     "modcast rollback prod -m 'Breaks invoices'", RollbackCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "CHANNEL", out.ref, "The channel to move back")->required();
       AddMoveFlags(app, out);
       AddWaitFlags(app, out);
     }},
    {"yank", "Forbid a release, or all that hold a version or a file",
     "modcast yank --distribution mylib==1.4 -m 'Corrupts invoices'",
     YankCommand, DeclareYank},
    {"audit", "Show who fetched, imported or changed what",
     "modcast audit --module mylib.tax --release prod@41 --since 2d",
     AuditCommand, DeclareAudit, kAuditCommands},
    {"fleet", "Show the hosts and their running processes, by release",
     "modcast fleet --release prod@41", FleetCommand, AddFleetFilters},
    {"resolve", "Print the id of the release that a ref names",
     "modcast resolve prod", ResolveCommand,
     [](CLI::App& app, Arguments& out) { AddRef(app, out); }},
    {"channels", "List the channels", "modcast channels --json",
     ChannelsCommand, DeclareNothing},
    {"log", "List a channel's moves, newest first", "modcast log prod -n 10",
     LogCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "CHANNEL", out.ref, "Default: the channel of the settings");
       AddLimit(app, out);
     }},
    {"ls", "List a release's distributions, or the files at a path",
     "modcast ls prod mylib/templates", LsCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out);
       AddWord(app, "PATH", out.name, "In site-packages; . for the top");
       app.add_flag("-R,--recursive", out.recursive,
                    "List all that is below it");
     }},
    {"cat", "Print a module or a file of a release",
     "modcast cat prod@41 mylib.tax", CatCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out)->required();
       AddWord(app, "MODULE", out.name, "A dotted name, or a path")->required();
     }},
    {"diff", "Show what differs between two releases",
     "modcast diff prod staging --patch", DiffCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "OLD", out.ref, "A ref")->required();
       AddWord(app, "NEW", out.other_ref, "A ref")->required();
       app.add_flag("-p,--patch", out.patch, "Show the changed lines too")
           ->excludes("--json");
     }},
    {"export", "Write a release out as a plain directory",
     "modcast export prod ./vendor", ExportCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out)->required();
       AddWord(app, "DIR", out.name, "A new or empty directory")->required();
       AddPython(app, out);
     }},
    {"why", "Show where an import would come from, and what it shadows",
     "modcast why mylib.tax --channel prod", WhyCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "MODULE", out.name, "A dotted name")->required();
       AddPython(app, out);
     }},
    {"path", "Put a whole release in the cache, and print its directory",
     "modcast path prod --link .modcast-prod", PathCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out);
       AddWord(app, "--link", out.link, "Point this symlink at it")
           ->type_name("PATH");
       AddPython(app, out);
     }},
    {"prefetch", "Put a whole release in the cache", "modcast prefetch prod",
     PrefetchCommand,
     [](CLI::App& app, Arguments& out) {
       AddRef(app, out);
       AddPython(app, out);
     }},
    {"status", "Check the server, the token, the cache and the agent",
     "modcast status", StatusCommand, DeclareNothing},
    {"cache", "Look after this host's cache", "modcast cache size", nullptr,
     DeclareNothing, kCacheCommands},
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
    {"agent", "Start or stop the process that fills the cache",
     "modcast agent stop", nullptr, DeclareNothing, kAgentCommands},
});

void AddCommand(CLI::App& parent, const Command& command,
                const std::vector<std::string>& words, Invocation& invocation) {
  CLI::App& app =
      *parent.add_subcommand(command.name, command.summary)->group("Commands");
  // Declaring every command's flags would add to the start of every program.
  if (std::ranges::count(words, command.name) == 0) return;
  app.footer(absl::StrCat("Example:\n  ", command.example));
  app.preparse_callback(
      [&](size_t /*rest*/) { invocation.command = command.run; });
  AddCommonFlags(app, invocation.arguments);
  command.declare(app, invocation.arguments);
  app.require_subcommand(command.run == nullptr, 1);
  for (const Command& child : command.children)
    AddCommand(app, child, words, invocation);
}

}  // namespace

std::variant<Invocation, int> ParseCommandLine(std::vector<std::string> words) {
  Invocation invocation;
  // CLI11 would read a word such as "[1,2]" as a list, so the command to run is
  // set aside before it sees it.
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end() &&
      std::find(words.begin(), dashes, "run") != dashes) {
    invocation.arguments.inputs.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }

  CLI::App app("Publishes Python code to a server, and runs programs from it.",
               "modcast");
  app.set_version_flag("--version", kVersion);
  app.footer(
      "Example:\n  modcast publish ./mylib\n  modcast run -- python -c 'import "
      "mylib'\n\n"
      "'modcast COMMAND --help' shows a command's flags.");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.require_subcommand(0, 1);
  AddCommonFlags(app, invocation.arguments);
  for (const Command& command : kCommands)
    AddCommand(app, command, words, invocation);

  try {
    std::ranges::reverse(words);  // As CLI11 takes them.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    std::cerr << "modcast: " << Printable(error.what()) << "; see 'modcast "
              << (chosen.empty() ? "" : chosen[0]->get_name() + " ")
              << "--help'\n";
    return 2;
  }
  if (invocation.command != nullptr) return invocation;
  std::cerr << app.help();
  return 2;
}

}  // namespace modcast
