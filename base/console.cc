#include "base/console.h"

#include <csignal>
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace modcast {

void Say(absl::string_view message) {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(message, '\n')) {
    absl::StrAppend(&text, Printable(line), "\n");
  }
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void SurviveBrokenPipes() {
  if (std::signal(SIGPIPE, [](int) {}) == SIG_IGN) {
    std::signal(SIGPIPE, SIG_IGN);
  }
}

}  // namespace modcast
