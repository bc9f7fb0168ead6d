#include "release/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "release/digest.h"
#include "release/limits.h"

namespace modcast {
namespace {

constexpr size_t kMaxChannelNameSize = 128;

bool LooksLikeReleaseId(absl::string_view text) {
  return text.size() >= Digest::kShortHexSize &&
         text.size() <= 2 * Digest::kSize &&
         std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace

absl::StatusOr<ChannelName> ChannelName::Parse(absl::string_view text) {
  std::string name = absl::AsciiStrToLower(Trim(text));
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-/", c);
  };
  if (name.empty() || name.size() > kMaxChannelNameSize ||
      !absl::ascii_isalnum(name[0]) || !std::ranges::all_of(name, allowed)) {
    return Invalid("'", Printable(text.substr(0, 2 * kMaxChannelNameSize)),
                   "' is not a channel name: use up to ", kMaxChannelNameSize,
                   " letters, digits and . _ - /, the first a letter or digit");
  }
  if (LooksLikeReleaseId(name)) {
    return Invalid("'", name, "' is a release id, but a channel is needed");
  }
  return ChannelName(std::move(name));
}

absl::StatusOr<Ref> Ref::Parse(absl::string_view text) {
  text = Trim(text);
  Ref ref;
  if (LooksLikeReleaseId(text)) {
    ref.text_ = absl::AsciiStrToLower(text);
    return ref;
  }
  const size_t at = text.find('@');
  ASSIGN_OR_RETURN(const ChannelName channel,
                   ChannelName::Parse(text.substr(0, at)));
  ref.channel_ = channel;
  ref.text_ = channel.str();
  if (at != absl::string_view::npos) {
    if (!absl::SimpleAtoi(text.substr(at + 1), &ref.generation_) ||
        ref.generation_ < 1) {
      return Invalid("'", Printable(text),
                     "' is not a ref: a move's number, from 1, follows the @");
    }
    absl::StrAppend(&ref.text_, "@", ref.generation_);
  }
  return ref;
}

absl::StatusOr<std::vector<std::string>> SplitModuleName(
    absl::string_view dotted) {
  if (dotted.size() > kMaxPathSize) return Invalid("a module name is too long");
  std::vector<std::string> parts = absl::StrSplit(dotted, '.');
  for (const std::string& part : parts) {
    if (!CheckFileName(part).ok()) {
      return Invalid("'", Printable(dotted), "' is not a module name");
    }
  }
  return parts;
}

std::string NormalizeProjectName(absl::string_view name) {
  std::string normal;
  for (const char c : name) {
    if (!absl::StrContains("-_.", c)) {
      normal += absl::ascii_tolower(c);
    } else if (!normal.ends_with('-')) {
      normal += '-';
    }
  }
  return normal;
}

absl::Status CheckFileName(absl::string_view name) {
  if (name.empty() || name == "." || name == ".." ||
      absl::StrContains(name, '/') || absl::StrContains(name, '\0')) {
    return Invalid("'", Printable(name), "' is not allowed in a path");
  }
  if (name.size() > kMaxNameSize) {
    return Invalid("a file name is longer than ", kMaxNameSize, " bytes");
  }
  if (!IsUtf8(name)) {
    return Invalid("the file name '", Printable(name), "' is not UTF-8");
  }
  return absl::OkStatus();
}

bool IsModuleFile(absl::string_view name) {
  return absl::EndsWith(name, ".py") || absl::EndsWith(name, ".pyc") ||
         absl::EndsWith(name, ".so");
}

bool IsSharedLibrary(absl::string_view path) {
  return absl::EndsWith(
      path.substr(0, path.find_last_not_of(".0123456789") + 1), ".so");
}

bool IsMetadataName(absl::string_view name) {
  return absl::EndsWith(name, ".dist-info") ||
         absl::EndsWith(name, ".egg-info");
}

bool IsStartupFile(absl::string_view name) {
  return absl::EndsWith(name, ".pth") || absl::EndsWith(name, ".start");
}

absl::string_view TopLevelName(absl::string_view entry) {
  // pkgutil.extend_path reads NAME.pkg when NAME is imported.
  const bool belongs = IsModuleFile(entry) || absl::EndsWith(entry, ".pkg");
  if (!belongs || entry[0] == '.') return entry;
  return entry.substr(0, entry.find('.'));
}

}  // namespace modcast
