// The commands that look at channels and releases.

#include <array>

#include "client/cli/syntax.h"

namespace modcast {
namespace {

constexpr auto kCommands = std::to_array<Command>({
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
});

}  // namespace

std::span<const Command> BrowseCommands() { return kCommands; }

}  // namespace modcast
