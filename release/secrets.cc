#include "release/secrets.h"

#include <re2/re2.h>

#include "absl/strings/str_cat.h"

namespace modcast {

std::string WithoutSecrets(std::string text) {
  const RE2 secret(absl::StrCat("(", kTokenPrefix,
                                ")[0-9a-f]{16,}|(://)\\S*@|(password=)\\S*"),
                   RE2::Latin1);
  RE2::GlobalReplace(&text, secret, "\\1\\2\\3***");
  return text;
}

}  // namespace modcast
