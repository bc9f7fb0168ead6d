#include "release/signature.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace modcast {
namespace {

constexpr absl::string_view kPublicLabel = "modcast-public-key";
constexpr absl::string_view kSecretLabel = "modcast-secret-key";
constexpr size_t kSeedSize = 32;
constexpr size_t kSignatureSize = 64;
constexpr size_t kMaxTrustedKeys = 100;

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Operation = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

const unsigned char* Data(absl::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* MutableData(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

Key KeyFromSeed(absl::string_view seed) {
  return {EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, Data(seed),
                                       seed.size()),
          EVP_PKEY_free};
}

absl::Status OpenSslFailure() {
  return absl::InternalError(
      "OpenSSL cannot use Ed25519; check this host's OpenSSL configuration");
}

struct KeyLine {
  std::string bytes;
  std::string name;
};

// Takes the next word off `line`.
absl::string_view TakeWord(absl::string_view& line) {
  const absl::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = absl::StripLeadingAsciiWhitespace(line.substr(word.size()));
  return word;
}

absl::StatusOr<KeyLine> ParseKeyLine(absl::string_view line,
                                     absl::string_view label) {
  if (absl::StrContains(line, kSecretLabel) && label == kPublicLabel) {
    return Invalid("this is a secret key; use its .pub file");
  }
  const absl::string_view first = TakeWord(line);
  if (first == kPublicLabel && label == kSecretLabel) {
    return Invalid("this is a public key; use the file without .pub");
  }
  const absl::string_view hex = TakeWord(line);
  if (first != label || hex.size() != 2 * PublicKey::kSize ||
      !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return Invalid("expected '", label,
                   "' and 64 hex digits, as 'modcast keygen' writes them");
  }
  // Joining files does this, if one lacks its last newline.
  if (absl::StrContains(line, label)) {
    return Invalid("two keys are on one line; give each its own");
  }
  return KeyLine{absl::HexStringToBytes(hex), Printable(line)};
}

absl::StatusOr<std::vector<KeyLine>> ParseKeyLines(absl::string_view text,
                                                   absl::string_view label) {
  if (absl::StrContains(text, '\0')) {
    return Invalid("it is not UTF-8 text; save it as UTF-8");
  }
  std::vector<KeyLine> keys;
  int number = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n')) {
    ++number;
    for (absl::string_view line : absl::StrSplit(whole, '\r')) {
      // Files that were joined have a byte-order mark each.
      line = Trim(line.substr(0, line.find('#')));
      if (line.empty()) continue;
      ASSIGN_OR_RETURN(
          keys.emplace_back(),
          Annotate(ParseKeyLine(line, label), absl::StrCat("line ", number)));
    }
  }
  if (keys.empty())
    return Invalid("it holds no key; 'modcast keygen' makes one");
  return keys;
}

}  // namespace

absl::StatusOr<PublicKey> PublicKey::FromBytes(absl::string_view bytes) {
  if (bytes.size() == kSize) return PublicKey(bytes);
  return Invalid("a public key has ", kSize, " bytes, not ", bytes.size());
}

std::optional<PublicKey> PublicKey::ClaimedBy(absl::string_view signature) {
  if (signature.size() != kSize + kSignatureSize) return std::nullopt;
  return PublicKey(signature.substr(0, kSize));
}

bool PublicKey::Signed(const Move& move, absl::string_view signature) const {
  if (!absl::ConsumePrefix(&signature, bytes_)) return false;
  const Key key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr,
                                            Data(bytes_), bytes_.size()),
                EVP_PKEY_free);
  const Operation operation(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const std::string message = move.Encode();
  return key && operation &&
         EVP_DigestVerifyInit(operation.get(), nullptr, nullptr, nullptr,
                              key.get()) == 1 &&
         EVP_DigestVerify(operation.get(), Data(signature), signature.size(),
                          Data(message), message.size()) == 1;
}

std::string PublicKey::Hex() const { return absl::BytesToHexString(bytes_); }

std::string PublicKey::Line(absl::string_view name) const {
  return absl::StrCat(kPublicLabel, " ", Hex(), " ", Printable(name), "\n");
}

absl::StatusOr<Trust> ParseTrust(absl::string_view text) {
  ASSIGN_OR_RETURN(const auto lines, ParseKeyLines(text, kPublicLabel));
  Trust trust;
  for (const KeyLine& line : lines) {
    ASSIGN_OR_RETURN(const PublicKey key, PublicKey::FromBytes(line.bytes));
    trust.emplace(key, line.name);
  }
  if (trust.size() <= kMaxTrustedKeys) return trust;
  return Invalid("it holds more than ", kMaxTrustedKeys, " keys");
}

absl::StatusOr<SecretKey> SecretKey::FromSeed(std::string seed) {
  const Key key = KeyFromSeed(seed);
  std::string bytes(PublicKey::kSize, '\0');
  size_t size = bytes.size();
  if (!key ||
      EVP_PKEY_get_raw_public_key(key.get(), MutableData(bytes), &size) != 1) {
    return OpenSslFailure();
  }
  ASSIGN_OR_RETURN(PublicKey public_key, PublicKey::FromBytes(bytes));
  return SecretKey(std::move(seed), std::move(public_key));
}

absl::StatusOr<SecretKey> SecretKey::Generate() {
  std::string seed(kSeedSize, '\0');
  if (RAND_priv_bytes(MutableData(seed), kSeedSize) != 1) {
    return OpenSslFailure();
  }
  return FromSeed(std::move(seed));
}

absl::StatusOr<SecretKey> SecretKey::Parse(absl::string_view text) {
  ASSIGN_OR_RETURN(const auto lines, ParseKeyLines(text, kSecretLabel));
  if (lines.size() > 1) return Invalid("it holds several keys; keep one");
  return FromSeed(lines[0].bytes);
}

absl::StatusOr<std::string> SecretKey::Sign(const Move& move) const {
  const Key key = KeyFromSeed(seed_);
  const Operation operation(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const std::string message = move.Encode();
  std::string signature(kSignatureSize, '\0');
  size_t size = signature.size();
  if (!key || !operation ||
      EVP_DigestSignInit(operation.get(), nullptr, nullptr, nullptr,
                         key.get()) != 1 ||
      EVP_DigestSign(operation.get(), MutableData(signature), &size,
                     Data(message), message.size()) != 1) {
    return OpenSslFailure();
  }
  return public_key_.bytes() + signature;
}

std::string SecretKey::FileText() const {
  return absl::StrCat(kSecretLabel, " ", absl::BytesToHexString(seed_), "\n");
}

}  // namespace modcast
