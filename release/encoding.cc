#include "release/encoding.h"

#include "base/text.h"
#include "release/limits.h"

namespace modcast {

void Encoder::Number(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void Encoder::String(absl::string_view value) {
  Number(value.size());
  bytes_.append(value.data(), value.size());
}

void Encoder::Strings(const std::vector<std::string>& values) {
  Number(values.size());
  for (const std::string& value : values) String(value);
}

void Encoder::Hash(const Digest& digest) {
  bytes_.append(digest.bytes().data(), Digest::kSize);
}

Decoder::Decoder(absl::string_view format, absl::string_view bytes)
    : format_(format), rest_(bytes) {
  if (const absl::string_view found = String(); found != format) {
    Fail(absl::StrCat("it is marked '", Printable(found.substr(0, 40)),
                      "'; a newer modcast may have written it"));
  }
}

uint64_t Decoder::Number(uint64_t max) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const absl::string_view next = Take(1);
    if (next.empty()) return 0;
    const auto byte = static_cast<uint8_t>(next[0]);
    if ((shift > 0 && byte == 0) || (shift == 63 && byte > 1)) break;
    value |= uint64_t{byte & 0x7fU} << shift;
    if (value > max) break;
    if (byte < 0x80) return value;
  }
  Fail("a number is padded or out of range");
  return 0;
}

absl::string_view Decoder::String() { return Take(Number()); }

std::vector<std::string> Decoder::Strings() {
  std::vector<std::string> values;
  for (size_t n = Count(); n > 0 && ok(); --n) values.emplace_back(String());
  return values;
}

std::vector<std::string> Decoder::SortedStrings() {
  std::vector<std::string> values;
  for (size_t n = Number(kMaxTreeEntries); n > 0 && ok(); --n) {
    const absl::string_view value = String();
    if (!values.empty() && value <= values.back()) {
      Fail("a list is not sorted, distinct names");
    }
    values.emplace_back(value);
  }
  return values;
}

Digest Decoder::Hash() {
  return Digest::FromBytes(Take(Digest::kSize)).value_or(Digest());
}

absl::Status Decoder::Finish() {
  if (!rest_.empty()) Fail("bytes follow its end");
  return status_;
}

absl::string_view Decoder::Take(size_t size) {
  if (size > rest_.size()) {
    Fail("it ends early");
    return {};
  }
  const absl::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

void Decoder::Fail(absl::string_view reason) {
  status_.Update(Invalid("not a '", format_, "': ", reason));
  rest_ = {};
}

}  // namespace modcast
