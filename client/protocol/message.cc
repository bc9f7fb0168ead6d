#include "client/protocol/message.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/status.h"

namespace modcast {
namespace {

using Field = std::pair<std::string, std::string>;

Field Split(absl::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

// Absent is not among these: the agent is only asked for what a release has.
absl::string_view ErrorKind(const absl::Status& status) {
  if (absl::IsUnavailable(status)) return "unreachable";
  if (IsRefusal(status)) return "refused";
  return "failed";
}

}  // namespace

Message Message::Decode(absl::string_view bytes) {
  Message message;
  message.fields_.clear();
  for (const auto field : absl::StrSplit(bytes, '\0', absl::SkipEmpty())) {
    message.fields_.push_back(Split(field));
  }
  return message;
}

Message Message::Failure(const absl::Status& status) {
  return Message()
      .Add("error", ErrorKind(status))
      .Add("reason", status.message());
}

Message& Message::Add(std::string key, absl::string_view value) {
  fields_.emplace_back(std::move(key), value.substr(0, value.find('\0')));
  return *this;
}

Message& Message::Add(const std::string& key, const Environment& variables) {
  for (const auto& [name, value] : variables) {
    Add(key, absl::StrCat(name, "=", value));
  }
  return *this;
}

const std::string& Message::Get(absl::string_view key) const {
  static const auto* const kAbsent = new std::string;
  const auto it = std::ranges::find(fields_, key, &Field::first);
  return it == fields_.end() ? *kAbsent : it->second;
}

bool Message::Has(absl::string_view key) const {
  return std::ranges::find(fields_, key, &Field::first) != fields_.end();
}

Environment Message::GetEnvironment(absl::string_view key) const {
  Environment variables;
  for (const auto& [name, value] : fields_) {
    if (name == key) variables.insert(Split(value));
  }
  return variables;
}

absl::Status Message::status() const {
  if (!Has("error")) return absl::OkStatus();
  for (const auto code :
       {absl::StatusCode::kUnavailable, absl::StatusCode::kPermissionDenied}) {
    if (absl::Status status(code, Get("reason"));
        ErrorKind(status) == Get("error")) {
      return status;
    }
  }
  return absl::UnknownError(Get("reason"));
}

std::string Message::Encode() const {
  std::string bytes;
  for (const auto& [key, value] : fields_) {
    absl::StrAppend(&bytes, key, "=", value);
    bytes += '\0';
  }
  // An empty field ends the message, so that a cut one is noticed.
  return bytes + '\0';
}

}  // namespace modcast
