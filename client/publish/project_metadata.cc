#include "client/publish/project_metadata.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/text.h"
#include "release/names.h"
#include "release/record.h"

namespace modcast {
namespace {

// A path in a tree, as seen from lib/pythonX.Y/site-packages.
std::string FromSitePackages(absl::string_view path) {
  const auto [root, rest] = std::pair<std::string, std::string>(
      absl::StrSplit(path, absl::MaxSplits('/', 1)));
  if (root == kSiteRoot) return rest;
  return fs::path(root == kScriptsRoot ? "bin/" + rest : rest)
      .lexically_relative(kSiteInPrefix);
}

}  // namespace

std::vector<std::string> HeaderValues(absl::string_view text,
                                      absl::string_view name) {
  std::vector<std::string> values;
  bool wanted = false;
  for (absl::string_view line : absl::StrSplit(Trim(text), '\n')) {
    line = absl::StripSuffix(line, "\r");
    if (line.empty()) break;  // The description follows.
    if (absl::ascii_isblank(line[0])) {
      if (wanted) absl::StrAppend(&values.back(), line);
      continue;
    }
    const size_t colon = line.find(':');
    wanted = colon != absl::string_view::npos &&
             absl::EqualsIgnoreCase(line.substr(0, colon), name);
    if (wanted) values.emplace_back(Trim(line.substr(colon + 1)));
  }
  return values;
}

std::vector<std::string> RequiredProjects(absl::string_view metadata) {
  static const LazyRE2 kName = {R"(^([A-Za-z0-9][\w.-]*))"};
  static const LazyRE2 kForExtra = {R"(;.*(\bextra\s*==|==\s*extra\b))"};
  std::vector<std::string> names;
  for (const std::string& line : HeaderValues(metadata, "Requires-Dist")) {
    std::string name;
    if (RE2::PartialMatch(line, *kName, &name) &&
        !RE2::PartialMatch(line, *kForExtra)) {
      names.push_back(NormalizeProjectName(name));
    }
  }
  return names;
}

absl::StatusOr<std::map<std::string, std::string>> EntryPointScripts(
    absl::string_view entry_points) {
  static const LazyRE2 kEntry = {
      R"((.+?)\s*=\s*([\pL\pN_.]+)\s*:\s*([\pL\pN_]+)([\pL\pN_.]*)\s*(?:\[.*\])?)"};
  std::map<std::string, std::string> scripts;
  bool in_scripts = false;
  for (const absl::string_view raw : absl::StrSplit(entry_points, '\n')) {
    const std::string line(Trim(raw));
    if (line.starts_with('[')) {
      in_scripts = line == "[console_scripts]" || line == "[gui_scripts]";
      continue;
    }
    if (!in_scripts || line.empty() || line[0] == '#' || line[0] == ';')
      continue;
    std::string name;
    std::string module;
    std::string object;
    std::string attributes;
    if (!RE2::FullMatch(line, *kEntry, &name, &module, &object, &attributes) ||
        !CheckFileName(name).ok()) {
      return Invalid("the script '", Printable(line),
                     "' in entry_points.txt is not NAME = MODULE:FUNCTION");
    }
    scripts[name] =
        absl::StrCat(kPythonShebang, "import sys\nfrom ", module, " import ",
                     object, "\nif __name__ == \"__main__\":\n    sys.exit(",
                     object, attributes, "())\n");
  }
  return scripts;
}

std::string WriteRecord(const PathMap& files, const PathMap& metadata,
                        const std::string& own_path) {
  std::string record;
  for (const PathMap* nodes : {&files, &metadata}) {
    for (const auto& [path, node] : *nodes) {
      if (node.is_directory() || path == own_path) continue;
      absl::StrAppend(&record, CsvField(FromSitePackages(path)), ",");
      if (node.is_symlink()) {
        record += ",\n";
        continue;
      }
      absl::StrAppend(&record,
                      "sha256=", absl::WebSafeBase64Escape(node.digest.bytes()),
                      ",", node.size, "\n");
    }
  }
  return absl::StrCat(record, CsvField(FromSitePackages(own_path)), ",,\n");
}

}  // namespace modcast
