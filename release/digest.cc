#include "release/digest.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace modcast {
namespace {

void Restart(EVP_MD_CTX* context) {
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (EVP_DigestInit_ex(context, kSha256, nullptr) != 1) std::abort();
}

}  // namespace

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
    return Invalid("'", hex, "' is not a digest of 64 hex digits");
  }
  return FromBytes(absl::HexStringToBytes(hex));
}

std::string Digest::Hex() const { return absl::BytesToHexString(bytes()); }

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  Restart(context_.get());
}

void Hasher::Update(absl::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

Digest Hasher::Finish() {
  Digest digest;
  EVP_DigestFinal_ex(context_.get(),
                     reinterpret_cast<unsigned char*>(digest.bytes_.data()),
                     nullptr);
  Restart(context_.get());
  return digest;
}

}  // namespace modcast
