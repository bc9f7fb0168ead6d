#ifndef MODCAST_RELEASE_ENCODING_H_
#define MODCAST_RELEASE_ENCODING_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "release/digest.h"

namespace modcast {

// Writes the encoding that ids hash (docs/reference/formats.md). A value has
// exactly one encoding, which Protobuf does not promise.
class Encoder {
 public:
  // `format` names what follows and its version, such as "modcast release 1".
  explicit Encoder(absl::string_view format) { String(format); }

  void Number(uint64_t value);
  void String(absl::string_view value);
  void Strings(const std::vector<std::string>& values);
  void Hash(const Digest& digest);

  std::string Finish() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Reads what Encoder wrote. After a fault every read gives an empty value, so
// callers check once, with Finish().
class Decoder {
 public:
  Decoder(absl::string_view format, absl::string_view bytes);

  uint64_t Number(uint64_t max = UINT64_MAX);
  // The length of a list. Each item takes a byte or more, which bounds it.
  size_t Count() { return Number(rest_.size()); }
  absl::string_view String();
  std::vector<std::string> Strings();
  // Strings that must be sorted and distinct. Checking that as they are read
  // keeps a run of empty ones, which compresses to nothing, from filling
  // memory.
  std::vector<std::string> SortedStrings();
  Digest Hash();

  bool ok() const { return status_.ok(); }
  // The first fault, if any. Bytes left over are one.
  absl::Status Finish();

 private:
  absl::string_view Take(size_t size);
  void Fail(absl::string_view reason);

  absl::string_view format_;
  absl::string_view rest_;
  absl::Status status_;
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_ENCODING_H_
