#include <utility>

#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/usage.h"

namespace modcast {
namespace {

// Each asks "__complete", and offers files if that has nothing.
constexpr std::pair<const char*, const char*> kScripts[] = {
    {"bash", R"sh(_modcast() {
  mapfile -t COMPREPLY < <(modcast __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _modcast modcast
)sh"},
    {"zsh", R"sh(#compdef modcast
_modcast() {
  compadd -- ${(f)"$(modcast __complete -- "${(@)words[2,CURRENT]}")"} && return
  compset -P '-*='
  _files
}
if [[ $funcstack[1] == _modcast ]]; then _modcast; else compdef _modcast modcast; fi
)sh"},
    {"fish", R"sh(function __modcast
  set -l typed (commandline -ct)
  modcast __complete -- (commandline -opc)[2..] "$typed"
end
complete -c modcast -f -n '__modcast | string length -q' -a '(__modcast)'
)sh"}};

struct CompletionOptions {
  void Declare(Flags& flags) {
    const auto choose = [this](const std::string& shell) {
      for (const auto& [name, text] : kScripts) {
        if (shell == name) script = text;
      }
      return script ? absl::OkStatus()
                    : Invalid("it must be bash, zsh or fish");
    };
    flags.Parsed("SHELL bash|zsh|fish", choose, "")->required();
  }

  const char* script = nullptr;
};

void CompletionCommand(const CompletionOptions& options) {
  PrintBytes(options.script);
}

struct CompleteOptions {
  void Declare(Flags& flags) {
    root = flags.app().get_parent();
    flags.app().add_option("WORDS", words)->required();
  }

  const CLI::App* root = nullptr;
  std::vector<std::string> words;  // The last is the one being typed.
};

// What may stand for the last word. A value named "a|b" is one of those.
std::vector<std::string> Candidates(const CLI::App* root,
                                    const std::vector<std::string>& words) {
  const CLI::App* command = root;
  const CLI::Option* awaiting = nullptr;  // The flag whose value comes next.
  bool is_help = false;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "=" || (awaiting && std::exchange(awaiting, nullptr))) continue;
    if (word.starts_with('-') && word != "--") {
      awaiting = command->get_option_no_throw(word);
      if (awaiting && awaiting->get_expected() == 0) awaiting = nullptr;
    } else if (word == "help" && command == root) {
      is_help = true;
    } else if (std::ranges::count(NextWords(*command, ""), word) > 0) {
      command = command->get_subcommand(word);
    } else if (word == "--" || command->get_prefix_command()) {
      return {};
    }
  }
  std::vector<std::string> next = NextWords(*command, words.back());
  if (is_help && command == root) next.push_back("settings");
  if (!awaiting && next.empty())
    awaiting = command->get_option_no_throw("SHELL");
  if (!awaiting) return next;
  next = absl::StrSplit(awaiting->get_type_name(), '|');
  return next.size() > 1 ? next : std::vector<std::string>();
}

void CompleteCommand(const CompleteOptions& options) {
  // "--flag=value" is two words, and bash has split it already.
  std::vector<std::string> words = options.words;
  const size_t sign = words.back().starts_with("--") ? words.back().find('=')
                                                     : std::string::npos;
  const std::string flag = words.back().substr(0, sign + 1);
  words.back().erase(0, flag.size());
  if (!flag.empty()) words.insert(words.end() - 1, flag.substr(0, sign));
  for (const std::string& word : Candidates(options.root, words)) {
    if (word.starts_with(words.back())) PrintLine(flag + word);
  }
}

const Command kCompletion(
    "completion", Task::kHelp,
    "Print a shell's script for completing commands and flags",
    "source <(modcast completion bash)", CompletionCommand);

const Command kComplete("__complete", Task::kNone, "", "", CompleteCommand);

}  // namespace
}  // namespace modcast
