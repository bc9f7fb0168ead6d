#include "client/launch/command_check.h"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/subprocess.h"
#include "client/launch/inheritance.h"
#include "client/launch/python.h"

namespace modcast {
namespace {

using Command = std::vector<std::string>;

std::string RealName(const fs::path& program) {
  std::error_code ignored;
  return fs::canonical(program, ignored).filename();
}

bool IsUnsupported(const fs::path& program) {
  const std::string name = RealName(program);
  return name.starts_with("pypy") || name.starts_with("python2") ||
         (name.starts_with("python3.") &&
          name.size() == sizeof "python3.9" - 1);
}

// Applies the arguments of env(1), and leaves the command that it would run.
void ApplyEnv(Command& command, Environment& environment) {
  size_t next = 1;
  for (; next < command.size(); ++next) {
    absl::string_view word = command[next];
    if (word == "-i" || word == "-" || word == "--ignore-environment") {
      environment.clear();
    } else if ((word == "-u" || word == "--unset") &&
               next + 1 < command.size()) {
      environment.erase(command[++next]);
    } else if ((word == "-C" || word == "--chdir") &&
               next + 1 < command.size()) {
      ++next;
    } else if (absl::ConsumePrefix(&word, "--unset=") ||
               absl::ConsumePrefix(&word, "-u")) {
      environment.erase(std::string(word));
    } else if (const size_t sign = word.find('=');
               sign != absl::string_view::npos && word[0] != '-') {
      environment[std::string(word.substr(0, sign))] =
          std::string(word.substr(sign + 1));
    } else if (!absl::StartsWith(word, "-")) {
      break;
    }
  }
  command.erase(command.begin(),
                command.begin() + static_cast<ptrdiff_t>(next));
}

// Whether the program runs its arguments as a command, in the same environment.
bool IsPlainWrapper(absl::string_view name) {
  constexpr std::array kWrappers = {"chrt",  "flock",  "ionice", "nice",
                                    "nohup", "setsid", "stdbuf", "taskset",
                                    "time",  "timeout"};
  return std::ranges::find(kWrappers, name) != kWrappers.end();
}

// Drops a wrapper and its own arguments: all before the next program.
void Unwrap(Command& command, const Environment& environment,
            const Command& scripts) {
  const auto is_program = [&](const std::string& word) {
    if (std::ranges::count(scripts, word) > 0) return true;
    const std::optional<fs::path> path = FindProgram(word, environment);
    return path && !IsDirectory(*path) && access(path->c_str(), X_OK) == 0;
  };
  command.erase(command.begin(),
                std::find_if(command.begin() + 1, command.end(), is_program));
}

// Where a first line cannot name the interpreter, installers have a shell's
// second line execute it. Nothing if `line` is not such a one.
Command Trampoline(absl::string_view line, const fs::path& script) {
  static const LazyRE2 kExec = {R"re(exec'? +(.+?) +"\$0" "\$@")re",
                                RE2::Latin1};
  std::string quoted;
  if (!RE2::PartialMatch(re2::StringPiece(line.data(), line.size()), *kExec,
                         &quoted))
    return {};
  const fs::path python =
      absl::StrReplaceAll(quoted, {{R"('\'')", "'"}, {"'", ""}, {"\"", ""}});
  std::error_code ignored;
  // In an environment that can be moved, it is beside the script.
  return {absl::StrContains(quoted, "$(dirname")
              ? fs::canonical(script, ignored).parent_path() / python.filename()
              : python};
}

// The command that runs a script; none if it is not a script.
Command Shebang(const fs::path& program) {
  std::array<char, 4096> start{};
  const auto file = File::Open(program, O_RDONLY | O_NONBLOCK);
  if (!file.ok() || read(file->fd(), start.data(), start.size() - 1) < 0)
    return {};
  absl::string_view text = start.data();
  if (!absl::ConsumePrefix(&text, "#!")) return {};
  const std::pair<absl::string_view, absl::string_view> lines =
      absl::StrSplit(text, '\n');
  Command python =
      lines.first == "/bin/sh" ? Trampoline(lines.second, program) : Command();
  if (!python.empty() && IsPythonName(fs::path(python[0]).filename().native()))
    return python;
  return absl::StrSplit(lines.first, absl::ByAnyChar(" \t\r"),
                        absl::SkipEmpty());
}

// Those of -I, -E and -S that are among a Python's own options.
Command IsolatingFlags(const Command& command) {
  Command flags;
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word.size() < 2 || word[0] != '-' || word == "--") break;
    if (word[1] == '-') {
      i += word == "--check-hash-based-pycs";
      continue;
    }
    // Letters up to one that takes a value.
    const size_t end = std::min(word.find_first_of("cmWX"), word.size());
    for (const char letter : word.substr(0, end)) {
      if (absl::StrContains("IES", letter)) flags.push_back({'-', letter});
    }
    if (end < word.size() && absl::StrContains("cm", word[end])) break;
    i += end + 1 == word.size();
  }
  return flags;
}

absl::Status CheckPython(const fs::path& program, const Command& command,
                         const Environment& environment,
                         bool environment_reset) {
  if (IsUnsupported(program)) {
    return Invalid(command[0], " would run without the release: modcast needs",
                   " CPython 3.10 or later");
  }
  const Command flags = IsolatingFlags(command);
  const bool has_site = std::ranges::count(flags, "-S") == 0;
  if (IsInView(program) ? has_site : flags.empty() && !environment_reset) {
    return absl::OkStatus();
  }
  Command trial = {program};
  trial.insert(trial.end(), flags.begin(), flags.end());
  trial.insert(trial.end(),
               {"-c",
                "import sys; session = sys.modules.get('modcast._session');"
                "sys.exit(0 if session and session.active else 99)"});
  ASSIGN_OR_RETURN(const CommandResult result, RunCommand(trial, environment));
  if (result.exit_code != 99) return absl::OkStatus();
  if (environment_reset) {
    return Invalid(command[0],
                   " would run without the release, because env resets its",
                   " variables; put env before 'modcast run'");
  }
  return Invalid(command[0], " would run without the release, because of ",
                 absl::StrJoin(flags, " "), "; drop that",
                 has_site ? ", or start it as plain 'python'" : "");
}

// Takes wrappers off `command`, and applies what they do to `environment`.
Started LookThrough(Command& command, Environment& environment,
                    const Command& scripts) {
  constexpr int kMaxWrappers = 8;
  for (int i = 0; i < kMaxWrappers && !command.empty(); ++i) {
    if (std::ranges::count(scripts, command[0]) > 0)
      return {.script = command[0]};
    std::optional<fs::path> program = FindProgram(command[0], environment);
    // A view has this name, even if the host has not.
    if (!program && command[0] == "python")
      program = FindProgram("python3", environment);
    if (!program) break;
    const std::string name = program->filename();
    if (name == "env") {
      ApplyEnv(command, environment);
    } else if (IsPlainWrapper(name)) {
      Unwrap(command, environment, scripts);
    } else if (IsPythonName(name) || name.starts_with("pypy")) {
      return {.python = program,
              .is_direct = i == 0,
              .is_generic = command[0] == "python" || command[0] == "python3"};
    } else {
      command = Shebang(*program);
    }
  }
  return {};
}

}  // namespace

bool IsPlainPython(const Command& command, const Environment& environment) {
  const std::optional<fs::path> program = FindProgram(command[0], environment);
  return program && IsPythonName(program->filename().native()) &&
         IsPythonName(RealName(*program)) && !IsUnsupported(*program) &&
         Shebang(*program).empty() && IsolatingFlags(command).empty() &&
         !IsInView(*program);
}

Started FindStarted(const Command& command, const Environment& environment,
                    const Command& scripts) {
  Command inner = command;
  Environment changed = environment;
  return LookThrough(inner, changed, scripts);
}

absl::Status CheckCommandGetsRelease(const Command& command,
                                     const Environment& environment) {
  Command inner = command;
  Environment changed = environment;
  const Started started = LookThrough(inner, changed, {});
  if (!started.python) return absl::OkStatus();
  const auto differs = [&](const std::string& variable) {
    return Lookup(changed, variable) != Lookup(environment, variable);
  };
  return CheckPython(*started.python, inner, changed,
                     differs("PYTHONPATH") || differs(kReleaseVariable));
}

}  // namespace modcast
