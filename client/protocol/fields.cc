#include "client/protocol/fields.h"

#include <gnu/libc-version.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace modcast {

void FieldWriter::Put(const char* key, bool flag) {
  if (flag || is_reply_) message_.Add(key, flag ? "1" : "");
}

void FieldWriter::Put(const char* key, uint64_t number) {
  message_.Add(key, absl::StrCat(number));
}

void FieldWriter::Put(const char* key, const Names& names) {
  message_.Add(key, absl::StrJoin(names, "/"));
}

void FieldWriter::Put(const char* key, const Target& target) {
  message_.Add(key, target.interpreter.extension_suffix)
      .Add("magic", absl::StrCat(target.bytecode.magic))
      .Add("optimize", absl::StrCat(target.bytecode.optimize));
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
  status_.Update(parsed.status());
  id = parsed.value_or(Digest());
}

void FieldReader::Take(const char* key, Environment& all) {
  all = message_.GetEnvironment(key);
}

void FieldReader::Take(const char* key, Names& names) {
  names = absl::StrSplit(Required(key), '/', absl::SkipEmpty());
}

// The sender is on this host, so its glibc is the reader's own.
void FieldReader::Take(const char* key, Target& target) {
  const auto parsed = Interpreter::Parse(Required(key), gnu_get_libc_version());
  status_.Update(parsed.status());
  uint64_t magic = 0;
  uint64_t optimize = 0;
  (*this)("magic", magic)("optimize", optimize);
  target = {parsed.value_or(Interpreter()),
            {static_cast<uint32_t>(magic), static_cast<uint32_t>(optimize)}};
}

}  // namespace modcast
