// The program that users start. The full client takes longer to load than
// `run` takes to do its work, and every served program would wait for that. So
// this one, which has no gRPC, does `run` itself and hands on all the rest.

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/subprocess.h"
#include "client/flags/run_options.h"
#include "client/launch/installation.h"
#include "client/launch/python.h"
#include "client/supervisor/supervisor.h"

namespace modcast {
namespace {

// False unless `words` are a `run`. Help and usage errors are the full client's
// to print.
bool ParseRun(const std::vector<std::string>& words, CommonOptions& common,
              RunOptions& options) {
  if (std::ranges::count(words, "run") == 0) return false;
  CLI::App app;
  if (words[0] != "run") const Flags before_the_command(app, common);
  Flags flags(*app.require_subcommand(1)->add_subcommand("run"), common);
  options.Declare(flags);
  try {
    ParseWords(app, words, common);
  } catch (const CLI::ParseError&) {
    return false;
  }
  return true;
}

// The script of a view that this program was started as, if it stands in for
// one.
std::optional<fs::path> ScriptStoodInFor() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  fs::path path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  for (std::error_code no_link; !no_link;
       path = path.parent_path() / fs::read_symlink(path, no_link)) {
    if (path.filename() == "modcast") break;
    if (IsInView(fs::absolute(path, no_link)))
      return fs::absolute(path, no_link);
  }
  return std::nullopt;
}

// Returns only if it fails.
absl::Status Become(int argc, char** argv) {
  if (const std::optional<fs::path> script = ScriptStoodInFor()) {
    const fs::path python = script->parent_path() / "python";
    std::vector<std::string> command = {python, "-Ic", "import modcast._script",
                                        script->filename()};
    command.insert(command.end(), argv + 1, argv + argc);
    return Exec(python, command, CurrentEnvironment());
  }
  CommonOptions common;
  if (RunOptions run; ParseRun({argv + 1, argv + argc}, common, run)) {
    ASSIGN_OR_RETURN(const auto context, LocalContext::Create(common.settings));
    return RunProgram(context, run.command, run.policy);
  }
  ASSIGN_OR_RETURN(const fs::path client, FindFullClient());
  execv(client.c_str(), argv);
  return FileError("run", client);
}

}  // namespace
}  // namespace modcast

int main(int argc, char** argv) {
  modcast::SurviveBrokenPipes();
  modcast::Say(
      absl::StrCat("modcast: ", modcast::Become(argc, argv).message()));
  return 1;
}
