// The commands that change what channels serve.

#include <array>

#include "base/times.h"
#include "client/cli/syntax.h"
#include "release/move.h"

namespace modcast {
namespace {

void AddMoveFlags(CLI::App& app, Arguments& out) {
  app.add_option("-m,--message", out.message, "Why, for the log")
      ->type_name("TEXT");
  AddWord(app, "--if-at", out.if_at, "Move only if the channel is at this ref")
      ->type_name("REF");
  app.add_option("--after", out.after,
                 "After a restore: number the move past this")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, kMaxSkipTarget - 1).description(""));
  AddWord(app, "--sign", out.sign, "Sign the move with the key in this file")
      ->type_name("KEY");
  // Given two, a server could choose between them.
  app.add_option_function<std::string>(
         "--vouch", [&out](const std::string& id) { out.vouch = {id}; },
         "Build on this release, though no trusted key signed it.\n"
         "Give only an id that 'publish --take-over' printed")
      ->type_name("ID")
      ->needs("--sign");
  app.add_flag("--unsigned", out.allow_unsigned,
               "Move a signed channel without signing")
      ->excludes("--sign");
}

// The caller excludes each flag that would take something from the head.
CLI::Option* AddTakeOver(CLI::App& app, Arguments& out) {
  return app.add_flag("--take-over", out.take_over,
                      "Replace the head, and trust nothing in it");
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

void DeclarePublish(CLI::App& app, Arguments& out) {
  app.add_option("INPUT", out.inputs,
                 "A wheel, .py file, package, project, virtual environment,\n"
                 "requirements.txt, pylock.toml, or a directory of modules")
      ->type_name("");
  AddMoveFlags(app, out);
  CLI::Option* update = app.add_flag(
      "--update", out.update, "Keep the distributions that are not named");
  AddTakeOver(app, out)->excludes(update);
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
  AddTakeOver(app, out)->needs("--sign")->excludes("--only", "--percent");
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

constexpr auto kCommands = std::to_array<Command>({
    {"publish", "Make a release of the inputs, and move a channel to it",
     "modcast publish ./mylib requirements.txt --channel staging -m 'Fix "
     "rounding'",
     PublishCommand, DeclarePublish},
    {"promote", "Move a channel to a release", "modcast promote staging prod",
     PromoteCommand, DeclarePromote},
    {"rollback", "Undo a channel's last move, with a new move",
     "modcast rollback prod -m 'Breaks invoices'", RollbackCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "CHANNEL", out.ref, "The channel to move back")->required();
       AddMoveFlags(app, out);
       AddWaitFlags(app, out);
     }},
    {"reissue",
     "Repeat a channel's state as a new move, to sign or renumber it",
     "modcast reissue prod --sign new.key --trust old-and-new.pub",
     ReissueCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "CHANNEL", out.ref, "Its releases and canary stay")
           ->required();
       AddMoveFlags(app, out);
       AddWaitFlags(app, out);
     }},
    {"yank", "Forbid a release, or all that hold a version or a file",
     "modcast yank --distribution mylib==1.4 -m 'Corrupts invoices'",
     YankCommand, DeclareYank},
    {"keygen", "Make a key to sign moves with", "modcast keygen release.key",
     KeygenCommand,
     [](CLI::App& app, Arguments& out) {
       AddWord(app, "FILE", out.name,
               "For the secret key; FILE.pub gets the public one")
           ->required();
     }},
});

}  // namespace

std::span<const Command> MoveCommands() { return kCommands; }

}  // namespace modcast
