#include "client/protocol/message.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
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

void FieldWriter::Put(const char* key, bool flag) {
  if (flag || is_reply_) message_.Add(key, flag ? "1" : "");
}

void FieldWriter::Put(const char* key, uint64_t number) {
  message_.Add(key, absl::StrCat(number));
}

void FieldWriter::Put(const char* key, const Names& names) {
  message_.Add(key, absl::StrJoin(names, "/"));
}

void FieldWriter::Put(const char* key, const absl::StatusOr<Target>& target) {
  if (!target.ok()) return;
  message_.Add(key, target->interpreter.extension_suffix)
      .Add("glibc", absl::StrCat("2.", target->interpreter.glibc_minor))
      .Add("magic", absl::StrCat(target->bytecode.magic))
      .Add("optimize", absl::StrCat(target->bytecode.optimize));
}

const std::string& FieldReader::Required(const char* key) {
  if (!message_.Has(key)) status_.Update(Invalid("'", key, "' is missing"));
  return message_.Get(key);
}

void FieldReader::Take(const char* key, uint64_t& number) {
  if (absl::SimpleAtoi(Required(key), &number)) return;
  status_.Update(Invalid("'", key, "' is not a number"));
}

void FieldReader::Take(const char* key, Digest& id) {
  const absl::StatusOr<Digest> parsed = Digest::FromHex(Required(key));
  status_.Update(Annotate(parsed.status(), key));
  id = parsed.value_or(Digest());
}

void FieldReader::Take(const char* key, Environment& all) {
  all = message_.GetEnvironment(key);
}

void FieldReader::Take(const char* key, Names& names) {
  names = absl::StrSplit(Required(key), '/', absl::SkipEmpty());
}

void FieldReader::Take(const char* key, absl::StatusOr<Target>& target) {
  target = [&]() -> absl::StatusOr<Target> {
    ASSIGN_OR_RETURN(
        const Interpreter interpreter,
        Interpreter::Parse(message_.Get(key), message_.Get("glibc")));
    BytecodeKey bytecode;
    if (absl::SimpleAtoi(message_.Get("magic"), &bytecode.magic) &&
        absl::SimpleAtoi(message_.Get("optimize"), &bytecode.optimize)) {
      return Target{interpreter, bytecode};
    }
    return Invalid("the request does not say what bytecode its sender runs");
  }();
}

}  // namespace modcast
