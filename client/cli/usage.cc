#include "client/cli/usage.h"

#include "absl/strings/str_cat.h"
#include "base/line_diff.h"

namespace modcast {

std::string HelpFormatter::make_usage(const CLI::App* app,
                                      std::string /*name*/) const {
  std::string usage = Formatter::make_usage(app, FullName(*app));
  if (app->get_prefix_command())
    usage.insert(usage.size() - 1, " -- COMMAND [ARGS...]");
  return usage;
}

std::string FullName(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return (parent ? FullName(*parent) + " " : "") + command.get_name();
}

std::vector<std::string> NextWords(const CLI::App& command,
                                   const std::string& typed) {
  std::vector<std::string> words;
  if (typed.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const auto& name : option->get_lnames())
        words.push_back("--" + name);
    }
    return words;
  }
  for (const CLI::App* child : command.get_subcommands({})) {
    if (!child->get_group().empty()) words.push_back(child->get_name());
  }
  return words;
}

std::string DescribeUnknown(const CLI::App& command, const std::string& typed) {
  const std::string word = typed.substr(0, typed.find('='));
  const std::string meant = ClosestWord(word, NextWords(command, word));
  return absl::StrCat("'", FullName(command), "' has no ",
                      word.starts_with('-') ? "flag '" : "command '", word, "'",
                      meant.empty() ? "" : " (did you mean '" + meant + "'?)");
}

}  // namespace modcast
