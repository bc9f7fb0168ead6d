#include "client/cache/virtual_env.h"

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cache/prefix_links.h"

namespace modcast {
namespace {

// site runs these files in the order of their names.
constexpr char kStartupFile[] = "0-modcast.pth";

constexpr char kVariables[] = ".modcast/variables";
constexpr char kVariablesKept[] = ".modcast/variables-kept";
// In a layer. It grows by a byte whenever scripts or data files arrive.
constexpr char kArrivals[] = ".modcast/arrivals";

// A stand-in leads to the modcast program. A script would be read again after
// it has started, when the real one may have taken its place.
constexpr char kStandIn[] = ".modcast/stand-in";

// Where installers put what is not a module.
constexpr std::array kOwnDirectories = {"bin", "etc", "lib", "libexec",
                                        "share"};

// It does nothing where the view is only a directory on the path. site would
// swallow an exception, and the program would run with nothing recorded.
std::string StartupLine(const fs::path& bootstrap) {
  return absl::StrCat(
      R"py(import os, sys; os.path.exists(sys.prefix + "/.modcast/variables") and )py"
      R"py(exec("try:\n sys.path.insert(0, path)\n import modcast._environment\n)py"
      R"py( del sys.path[0]\n modcast._environment.start()\n)py"
      R"py(except Exception as error:\n)py"
      R"py( os.write(2, b'modcast: activation failed: %a\\n' % error); os._exit(1)", )py"
      R"py({"os": os, "sys": sys, "path": os.fsdecode(b")py",
      absl::CHexEscape(bootstrap.native()), "\")})\n");
}

std::string Quoted(const std::string& word) {
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string ActivateScript(const fs::path& prefix) {
  return absl::StrCat(
      R"(if [ -n "${_OLD_VIRTUAL_PATH-}" ]; then PATH=$_OLD_VIRTUAL_PATH; fi
_OLD_VIRTUAL_PATH=$PATH
deactivate() {
  PATH=$_OLD_VIRTUAL_PATH
  unset _OLD_VIRTUAL_PATH VIRTUAL_ENV
  unset -f deactivate
}
export VIRTUAL_ENV=)",
      Quoted(prefix), R"(
export PATH="$VIRTUAL_ENV/bin:$PATH"
)");
}

// Gives the channel the files of `from` that it lacks. Those that it has are
// the user's.
absl::Status Seed(const fs::path& from, const fs::path& to) {
  RETURN_IF_ERROR(MakeDirectories(to));
  for (const fs::path& path : EntriesOf(from)) {
    const fs::path copy = to / path.filename();
    if (IsDirectory(path)) {
      RETURN_IF_ERROR(Seed(path, copy));
    } else if (!Exists(copy)) {
      ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
      ASSIGN_OR_RETURN(const uint64_t size, file.Size());
      const auto write = [&](const File& out) {
        return file.ReadPieces(
            0, size, [&](absl::string_view piece) { return out.Write(piece); });
      };
      RETURN_IF_ERROR(ReplaceFileWith(copy, write, {.sync = true}));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VirtualEnv::Create() {
  const absl::MutexLock lock(&mu_);
  const ViewSpec& spec = plan_.spec();
  const Interpreter& interpreter = spec.target.interpreter;
  const fs::path& prefix = view_.data;
  const fs::path own_bin = spec.python.parent_path();
  RETURN_IF_ERROR(MakeDirectories(view_.scripts));
  WrittenFiles written(layout_, prefix);
  RETURN_IF_ERROR(WriteGenerated(
      written, prefix / "pyvenv.cfg",
      ReadFile(own_bin.parent_path() / "pyvenv.cfg")
          .value_or(absl::StrCat(
              "home = ", own_bin.native(),
              "\ninclude-system-site-packages = true\nversion = 3.",
              interpreter.minor, "\n"))));
  RETURN_IF_ERROR(WriteGenerated(written, view_.scripts / "activate",
                                 ActivateScript(prefix)));
  const std::pair<fs::path, fs::path> links[] = {
      {view_.scripts / "python", spec.python},
      {view_.scripts / "python3", "python"},
      {view_.scripts / absl::StrCat("python3.", interpreter.minor), "python"},
      {view_.scripts / interpreter.Name(), "python"},
      {prefix / "var", spec.state / "var"},
      {prefix / "lib64", "lib"},
      // This is site-packages in sysconfig's "home" scheme. Tools that ask
      // every scheme what is installed code compare real paths, which are the
      // layer's.
      {prefix / "lib/python", layer_.site.lexically_relative(prefix / "lib")}};
  for (const auto& [link, target] : links) {
    RETURN_IF_ERROR(ReplaceSymlinkIfDifferent(link, target));
  }
  return absl::OkStatus();
}

bool VirtualEnv::IsConfigured() const {
  return Exists(view_.site / kStartupFile) && Exists(view_.data / kVariables);
}

absl::Status VirtualEnv::Configure(const fs::path& bootstrap,
                                   const Environment& variables,
                                   Saving saving) {
  const absl::MutexLock lock(&mu_);
  // Deleting it is how a user resets a program.
  RETURN_IF_ERROR(MakeDirectories(plan_.spec().state / "var"));
  const bool is_configured = IsConfigured();
  if (!is_configured || bootstrap != bootstrap_) {
    WrittenFiles written(layout_, view_.data);
    RETURN_IF_ERROR(WriteGenerated(written, view_.site / kStartupFile,
                                   StartupLine(bootstrap)));
    RETURN_IF_ERROR(ReplaceSymlinkIfDifferent(
        view_.data / kStandIn,
        (bootstrap / "../../../bin/modcast").lexically_normal()));
    bootstrap_ = bootstrap;
  }
  if (saving == Saving::kForGood)
    RETURN_IF_ERROR(TouchFile(view_.data / kVariablesKept));
  if (!is_configured || saving == Saving::kForGood ||
      (saving == Saving::kLatest && !Exists(view_.data / kVariablesKept))) {
    std::string encoded;
    for (const auto& [name, value] : variables) {
      absl::StrAppend(&encoded, name, "=", value);
      encoded += '\0';
    }
    const absl::Status saved = ReplaceFileIfDifferent(
        view_.data / kVariables, encoded, {.sync = saving == Saving::kForGood});
    // A full disk must not stop a program that has no need of them.
    if (!is_configured || saving == Saving::kForGood) RETURN_IF_ERROR(saved);
  }
  return LinkOwnPrefix();
}

absl::Status VirtualEnv::LinkOwnPrefix() {
  const fs::path own = plan_.spec().python.parent_path().parent_path();
  // The system's packages know their files by absolute paths.
  if (own == "/usr" || own == "/") return absl::OkStatus();
  absl::Time changed = absl::InfinitePast();
  for (const char* name : kOwnDirectories)
    changed = std::max(changed, TimeOf(own / name));
  if (changed == own_prefix_time_) return absl::OkStatus();
  WrittenFiles written(layout_, view_.data);
  for (const char* name : kOwnDirectories) {
    if (!IsDirectory(own / name)) continue;
    RETURN_IF_ERROR(MirrorEntries(written, own / name, view_.data / name));
  }
  own_prefix_time_ = changed;
  return absl::OkStatus();
}

absl::Status VirtualEnv::NoteNewData() const {
  ASSIGN_OR_RETURN(const File file, File::Open(layer_.data / kArrivals,
                                               O_WRONLY | O_CREAT | O_APPEND));
  return file.Write(".");
}

absl::Status VirtualEnv::LinkData() {
  const absl::MutexLock lock(&mu_);
  std::error_code none;
  const uintmax_t arrivals = fs::file_size(layer_.data / kArrivals, none);
  if (none || arrivals == arrivals_) return absl::OkStatus();
  if (IsDirectory(layer_.data / "var"))
    RETURN_IF_ERROR(Seed(layer_.data / "var", plan_.spec().state / "var"));
  RETURN_IF_ERROR(
      LinkEntries(layer_.data, view_.data, [](absl::string_view entry) {
        return entry == kBookkeeping || entry == "lib" || entry == "bin" ||
               entry == "var" || entry == "pyvenv.cfg";
      }));
  // A wheel's data may have programs too, which the manifest does not list.
  for (const char* name : {"lib", "bin"}) {
    RETURN_IF_ERROR(
        LinkEntries(layer_.data / name, view_.data / name, IsPythonName));
  }
  arrivals_ = arrivals;
  return absl::OkStatus();
}

std::string VirtualEnv::Shebang() const {
  constexpr size_t kLongestShebang = 127;  // Before Linux 5.1.
  const std::string python = view_.scripts / "python";
  if (python.size() + 3 <= kLongestShebang &&
      python.find_first_of(" \t\n") == std::string::npos) {
    return absl::StrCat("#!", python, "\n");
  }
  // To the shell the second line is a command, and to Python it is a comment.
  return absl::StrCat("#!/bin/sh\n\f#\"\" 2>/dev/null; exec ", Quoted(python),
                      " \"$0\" \"$@\"\n");
}

absl::Status VirtualEnv::AddScripts(absl::Span<const std::string> scripts) {
  if (scripts.empty()) return absl::OkStatus();
  const absl::MutexLock lock(&mu_);
  WrittenFiles written(layout_, view_.data);
  for (const std::string& name : scripts) {
    if (IsPythonName(name)) continue;
    const fs::path served = layer_.scripts / name;
    const fs::path path = view_.scripts / name;
    const absl::StatusOr<File> file = File::Open(served, O_RDONLY);
    if (file.ok() &&
        file->Read(kPythonShebang.size()).value_or("") == kPythonShebang) {
      ASSIGN_OR_RETURN(const std::string body, file->ReadToEnd());
      RETURN_IF_ERROR(WriteGenerated(written, path, Shebang() + body, 0755));
    } else {
      // A compiled program finds its libraries from where it really is.
      RETURN_IF_ERROR(written.Save(path));
      RETURN_IF_ERROR(ReplaceSymlinkIfDifferent(
          path, served.lexically_relative(view_.scripts)));
    }
  }
  return absl::OkStatus();
}

absl::Status VirtualEnv::AddStandIns(absl::Span<const std::string> scripts) {
  if (scripts.empty()) return absl::OkStatus();
  const absl::MutexLock lock(&mu_);
  WrittenFiles written(layout_, view_.data);
  for (const std::string& name : scripts) {
    if (IsPythonName(name)) continue;
    RETURN_IF_ERROR(written.Save(view_.scripts / name));
    RETURN_IF_ERROR(ReplaceSymlinkIfDifferent(view_.scripts / name,
                                              fs::path("..") / kStandIn));
  }
  return absl::OkStatus();
}

}  // namespace modcast
