// The commands that work on this host, through its agent.

#include <array>

#include "client/cli/syntax.h"

namespace modcast {
namespace {

constexpr auto kAgentCommands = std::to_array<Command>({
    {"start", "Start it now, and print its cache's directory",
     "modcast agent start", AgentStartCommand, DeclareNothing},
    {"stop", "Stop it, and wait until it has gone", "modcast agent stop",
     AgentStopCommand, DeclareNothing},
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
    {"run", "Run a command, with its Pythons importing from a channel",
     "modcast run --channel prod -- python -m mylib.job", RunProgramCommand,
     DeclareRun},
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
    {"agent", "Start or stop the process that fills the cache",
     "modcast agent stop", nullptr, DeclareNothing, kAgentCommands},
});

}  // namespace

std::span<const Command> HostCommands() { return kCommands; }

}  // namespace modcast
