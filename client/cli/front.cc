// The program that users start. The full client takes longer to load than
// `run` takes to do its work, and every served program would wait for that. So
// this one, which has no gRPC, does `run` itself and hands on all the rest.

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/console.h"
#include "client/cli/syntax.h"
#include "client/launch/installation.h"
#include "client/supervisor/supervisor.h"

namespace modcast {
namespace {

// Nothing unless `words` are a `run`. Help and usage errors are the full
// client's to print.
std::optional<Arguments> ParseRun(const std::vector<std::string>& words) {
  if (std::ranges::count(words, "run") == 0) return std::nullopt;
  Arguments arguments;
  CLI::App app;
  if (words[0] != "run") AddCommonFlags(app, arguments);
  app.require_subcommand(1);
  CLI::App& run = *app.add_subcommand("run");
  AddCommonFlags(run, arguments);
  DeclareRun(run, arguments);
  try {
    ParseWords(app, words, arguments);
  } catch (const CLI::ParseError&) {
    return std::nullopt;
  }
  return arguments;
}

// Returns only if it fails.
absl::Status Become(int argc, char** argv) {
  if (const std::optional<Arguments> run = ParseRun({argv + 1, argv + argc})) {
    ASSIGN_OR_RETURN(const auto context, LocalContext::Create(run->settings));
    return RunProgram(context, run->inputs, run->update_policy);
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
