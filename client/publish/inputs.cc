#include "client/publish/inputs.h"

#include <re2/re2.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/threads.h"
#include "client/publish/installers.h"
#include "client/publish/regular_file.h"
#include "client/publish/site_directory.h"
#include "client/publish/source_tree.h"
#include "client/publish/wheel.h"
#include "release/names.h"

namespace modcast {
namespace {

std::string Extension(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

// A pyproject.toml may be there only to configure a linter.
bool IsProject(const fs::path& directory) {
  static const LazyRE2 kBuildTable = {
      R"((?m)^[^#\[]*\[\s*(project|build-system|tool\.poetry)\s*[\].])",
      RE2::Latin1};
  const auto text = ReadProjectFile(directory / "pyproject.toml");
  return text.ok() && (RE2::PartialMatch(*text, *kBuildTable) ||
                       Exists(directory / "setup.py"));
}

// The wheels of a directory that holds nothing else but source archives and
// dot-files, as `pip download` and `uv build` leave it.
std::vector<fs::path> WheelsIn(const fs::path& directory) {
  std::vector<fs::path> wheels;
  for (const fs::path& entry : EntriesOf(directory)) {
    const std::string name = entry.filename();
    if (Extension(entry) == ".whl") {
      wheels.push_back(entry);
    } else if (name[0] != '.' && !name.ends_with(".tar.gz")) {
      return {};
    }
  }
  return wheels;
}

void Append(std::vector<Draft>& drafts, std::vector<Draft> more) {
  std::ranges::move(more, std::back_inserter(drafts));
}

// Keeps a wheel for many Pythons to the one whose resolution picked it.
void NarrowTags(std::vector<std::string>& tags,
                const Interpreter& interpreter) {
  static const LazyRE2 kForManyPythons = {"^[^-]+-(?:none|abi3)-"};
  for (std::string& tag : tags) {
    RE2::Replace(&tag, *kForManyPythons,
                 absl::StrCat("cp3", interpreter.minor, "-none-"));
  }
}

// Thread-safe.
class InputReader {
 public:
  using Drafts = absl::StatusOr<std::vector<Draft>>;
  using Tool = absl::Status (*)(const fs::path&, const Python&,
                                const fs::path&);

  InputReader(const std::vector<Python>& pythons, DirectoryScanner& scanner,
              Workspace& workspace)
      : pythons_(pythons), scanner_(scanner), workspace_(workspace) {}

  Drafts Read(const std::string& input) {
    std::error_code error;
    const fs::file_status status = fs::status(input, error);
    if (error) return FileError("read", input, error);
    if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
      return Invalid(input, " is neither a file nor a directory");
    }
    ASSIGN_OR_RETURN(
        std::vector<Draft> drafts,
        Annotate(fs::is_directory(status) ? ReadDirectoryInput(input)
                                          : ReadFileInput(input),
                 input));
    if (drafts.empty()) return Invalid(input, " holds nothing to publish");
    for (Draft& draft : drafts) draft.input = input;
    return drafts;
  }

 private:
  Drafts ReadFileInput(const fs::path& path) {
    const std::string name = path.filename();
    const std::string extension = Extension(path);
    if (extension == ".whl") {
      std::vector<Draft> drafts;
      ASSIGN_OR_RETURN(drafts.emplace_back(), ReadWheel(path, workspace_));
      return drafts;
    }
    if (IsModuleFile(name)) {
      ASSIGN_OR_RETURN(const Node node, workspace_.AddFile(path));
      return SplitSourceTree({{InSite(name), node}}, path.parent_path());
    }
    if (extension == ".txt" || extension == ".in" ||
        (extension == ".toml" && name.starts_with("pylock."))) {
      return ReadThrough(GetRequirements, path);
    }
    if (name == "pyproject.toml") {
      return ReadThrough(BuildWheel, fs::absolute(path).parent_path());
    }
    return Invalid(
        "an input is a directory, a wheel, a .py file, a requirements.txt or a "
        "pylock.toml");
  }

  Drafts ReadDirectoryInput(const fs::path& path) {
    if (Exists(path / "__init__.py")) return ReadPackage(path);
    if (IsVirtualEnvironment(path)) return ReadEnvironment(path, scanner_);
    if (IsProject(path)) return ReadThrough(BuildWheel, path);
    if (const auto wheels = WheelsIn(path); !wheels.empty()) {
      return ReadWheels(wheels);
    }
    return ReadSite(path, scanner_);
  }

  Drafts ReadPackage(const fs::path& path) {
    const fs::path plain = (path / "").lexically_normal().parent_path();
    const std::string name =
        fs::absolute(path / "").lexically_normal().parent_path().filename();
    if (name.empty() || name.find('.') != std::string::npos) {
      return Invalid("it has an __init__.py, but no package can be named '",
                     name, "'");
    }
    ASSIGN_OR_RETURN(PathMap nodes, scanner_.Scan(path, name));
    nodes[InSite(name)] = Node::EmptyDirectory();
    return SplitSourceTree(
        nodes, plain.filename() == name ? plain.parent_path() : plain / "..");
  }

  Drafts ReadEnvironment(const fs::path& prefix, DirectoryScanner& scanner) {
    ASSIGN_OR_RETURN(const fs::path site, FindSitePackages(prefix));
    return ReadSite(site, scanner);
  }

  Drafts ReadSite(const fs::path& site, DirectoryScanner& scanner) {
    ASSIGN_OR_RETURN(SiteContents contents,
                     ReadSiteDirectory(site, scanner, workspace_));
    for (const fs::path& project : contents.editable_projects) {
      const std::string context = "the editable install of " + project.string();
      if (!IsDirectory(project))
        return Invalid(context, " has lost its directory");
      ASSIGN_OR_RETURN(auto built,
                       Annotate(ReadThrough(BuildWheel, project), context));
      Append(contents.drafts, std::move(built));
    }
    return std::move(contents.drafts);
  }

  Drafts ReadWheels(const std::vector<fs::path>& wheels) {
    std::vector<Draft> drafts(wheels.size());
    RETURN_IF_ERROR(ParallelFor(
        wheels.size(), UsableCores(), [&](size_t i) -> absl::Status {
          ASSIGN_OR_RETURN(drafts[i], Annotate(ReadWheel(wheels[i], workspace_),
                                               wheels[i].filename().native()));
          return absl::OkStatus();
        }));
    return drafts;
  }

  Drafts ReadThrough(Tool tool, const fs::path& path) {
    // What uv installed stands for wheels, which are taken whole.
    DirectoryScanner whole({}, workspace_);
    std::vector<std::vector<Draft>> by_python;
    std::map<std::string, std::set<std::string>> versions;
    for (const Python& python : pythons_) {
      const fs::path output = TemporarySibling(workspace_.scratch() / "");
      RETURN_IF_ERROR(tool(path, python, output));
      ASSIGN_OR_RETURN(by_python.emplace_back(),
                       IsDirectory(output / "lib")
                           ? ReadEnvironment(output, whole)
                           : ReadWheels(WheelsIn(output)));
      for (const Draft& draft : by_python.back()) {
        versions[draft.distribution.name].insert(draft.distribution.version);
      }
    }
    std::vector<Draft> drafts;
    for (size_t i = 0; i < pythons_.size(); ++i) {
      for (Draft& next : by_python[i]) {
        if (versions[next.distribution.name].size() > 1) {
          NarrowTags(next.distribution.tags, pythons_[i].interpreter);
        }
        // A build need not be reproducible, so the first of each variant
        // stands.
        if (std::ranges::none_of(drafts, [&](const Draft& earlier) {
              return earlier.distribution == next.distribution;
            })) {
          drafts.push_back(std::move(next));
        }
      }
    }
    return drafts;
  }

  const std::vector<Python>& pythons_;
  DirectoryScanner& scanner_;
  Workspace& workspace_;
};

}  // namespace

absl::StatusOr<std::vector<Draft>> ReadInputs(
    const std::vector<std::string>& inputs, const std::vector<Python>& pythons,
    DirectoryScanner& scanner, Workspace& workspace,
    const StageProgress& progress) {
  InputReader reader(pythons, scanner, workspace);
  std::vector<std::vector<Draft>> read(inputs.size());
  std::atomic<uint64_t> done = 0;
  RETURN_IF_ERROR(
      ParallelFor(read.size(), UsableCores(), [&](size_t i) -> absl::Status {
        progress("Reading", done, read.size());
        ASSIGN_OR_RETURN(read[i], reader.Read(inputs[i]));
        ++done;
        return absl::OkStatus();
      }));
  std::vector<Draft> drafts;
  for (std::vector<Draft>& some : read) Append(drafts, std::move(some));
  return drafts;
}

}  // namespace modcast
