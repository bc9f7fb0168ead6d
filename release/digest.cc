#include "release/digest.h"

// The EVP functions would load the host's OpenSSL configuration and providers,
// which doubles the time that the client takes to start.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/text.h"

namespace modcast {
Digest Digest::Of(absl::string_view bytes) {
  thread_local Hasher hasher;
  hasher.Update(bytes);
  return hasher.Finish();
}

absl::StatusOr<Digest> Digest::FromBytes(absl::string_view bytes) {
  if (bytes.size() != kSize) {
    return Invalid("a digest has ", kSize, " bytes, not ", bytes.size());
  }
  Digest digest;
  std::ranges::copy(bytes, digest.bytes_.begin());
  return digest;
}

absl::StatusOr<Digest> Digest::FromHex(absl::string_view hex) {
  if (hex.size() != 2 * kSize ||
      !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return Invalid("'", Printable(hex), "' is not a digest of 64 hex digits");
  }
  return FromBytes(absl::HexStringToBytes(hex));
}

std::string Digest::Hex() const { return absl::BytesToHexString(bytes()); }

Hasher::Hasher() : context_(std::make_unique<SHA256_CTX>()) {
  SHA256_Init(context_.get());
}

Hasher::~Hasher() = default;

void Hasher::Update(absl::string_view bytes) {
  SHA256_Update(context_.get(), bytes.data(), bytes.size());
}

Digest Hasher::Finish() {
  Digest digest;
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.bytes_.data()),
               context_.get());
  SHA256_Init(context_.get());
  return digest;
}

}  // namespace modcast
