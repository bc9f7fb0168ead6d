#include "client/publish/installers.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/subprocess.h"

namespace modcast {
namespace {

using Command = std::vector<std::string>;

absl::Status Run(const std::string& tool, const Command& command) {
  constexpr size_t kShownLines = 12;
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand(command, ToolEnvironment()));
  if (result.exit_code == 0) return absl::OkStatus();
  const std::vector<std::string> lines =
      absl::StrSplit(result.output, '\n', absl::SkipWhitespace());
  const absl::Span<const std::string> last =
      absl::MakeConstSpan(lines).last(std::min(lines.size(), kShownLines));
  return FailedPrecondition(tool, " failed:\n  ", absl::StrJoin(last, "\n  "));
}

absl::Status RunUvOrPip(const Python& python, Command for_uv,
                        const Command& for_pip) {
  const Environment environment = ToolEnvironment();
  if (FindProgram("uv", environment)) {
    for_uv.insert(for_uv.begin(), "uv");
    for_uv.insert(for_uv.end(), {"--python", python.executable});
    return Run("uv", for_uv);
  }
  for (Command pip : {Command{python.executable, "-m", "pip"},
                      Command{"pip", "--python", python.executable}}) {
    Command probe = pip;
    probe.emplace_back("--version");
    if (!Run("pip", probe).ok()) continue;
    pip.insert(pip.end(), for_pip.begin(), for_pip.end());
    return Run("pip", pip);
  }
  return FailedPrecondition(
      "this input needs uv or pip, and neither is installed");
}

}  // namespace

absl::Status BuildWheel(const fs::path& directory, const Python& python,
                        const fs::path& output) {
  const std::string project = fs::absolute(directory);
  return RunUvOrPip(python, {"build", "--wheel", "--out-dir", output, project},
                    {"wheel", "--no-deps", "--wheel-dir", output, project});
}

absl::Status GetRequirements(const fs::path& file, const Python& python,
                             const fs::path& output) {
  const std::string path = fs::absolute(file);
  // uv cannot download wheels without installing them. Without --reinstall it
  // would serve a changed local project or wheel from its cache.
  return RunUvOrPip(python,
                    {"pip", "install", "--reinstall", "--link-mode", "copy",
                     "--prefix", output, "-r", path},
                    {"wheel", "--wheel-dir", output, "-r", path});
}

}  // namespace modcast
