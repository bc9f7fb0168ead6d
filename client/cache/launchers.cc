#include "client/cache/launchers.h"

#include <unistd.h>

#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "release/encoding.h"

namespace modcast {
namespace {

std::string LauncherText(const std::string& python) {
  // A traceback starts in the script, as it would without a stand-in.
  constexpr absl::string_view kBody = R"(try:
    exec(__import__("modcast._script")._script.prepare(__file__))
except BaseException as error:
    error.__traceback__ = error.__traceback__.tb_next
    raise
)";
  if (!absl::StrContains(python, '/')) {
    return absl::StrCat("#!/usr/bin/env ", python, "\n", kBody);
  }
  // A first line cannot hold every path. To the shell the second line is a
  // command, and to Python it is a string.
  return absl::StrCat("#!/bin/sh\n\"\"\"true\" && exec '",
                      absl::StrReplaceAll(python, {{"'", "'\\''"}}),
                      "' \"$0\" \"$@\"\n\"\"\"\n", kBody);
}

}  // namespace

absl::StatusOr<std::optional<fs::path>> ProvideLaunchers(
    const CacheLayout& layout, const Release& release,
    const std::string& python) {
  std::set<std::string> names;
  for (const Distribution& distribution : release.distributions()) {
    names.insert(distribution.scripts.begin(), distribution.scripts.end());
  }
  names.erase(python);  // It would start itself.
  if (names.empty()) return std::nullopt;

  const std::string text = LauncherText(python);
  Encoder key("modcast launchers 1");
  key.String(text);
  for (const std::string& name : names) key.String(name);
  const fs::path directory =
      layout.launchers() / CacheKey(std::move(key).Finish());
  // Reading one back notices those that a power cut left empty.
  if (ReadFile(directory / *names.rbegin()).value_or("") == text) {
    return directory;
  }
  RETURN_IF_ERROR(MakeDirectories(directory));
  const fs::path first = TemporarySibling(directory);
  RETURN_IF_ERROR(ReplaceFile(first, text, {.mode = 0555}));
  for (const std::string& name : names) {
    const fs::path copy = TemporarySibling(directory);
    if (link(first.c_str(), copy.c_str()) != 0)
      return FileError("create", copy);
    RETURN_IF_ERROR(Rename(copy, directory / name));
  }
  unlink(first.c_str());
  return directory;
}

}  // namespace modcast
