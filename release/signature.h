#ifndef MODCAST_RELEASE_SIGNATURE_H_
#define MODCAST_RELEASE_SIGNATURE_H_

// Ed25519 keys, their files, and signatures of moves
// (docs/reference/formats.md).

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "release/move.h"

namespace modcast {

class PublicKey {
 public:
  static constexpr size_t kSize = 32;

  static absl::StatusOr<PublicKey> FromBytes(absl::string_view bytes);
  // The key that `signature` claims to be by. Nothing if it is malformed.
  static std::optional<PublicKey> ClaimedBy(absl::string_view signature);

  // Whether `signature` is this key's, and of `move`.
  bool Signed(const Move& move, absl::string_view signature) const;

  const std::string& bytes() const { return bytes_; }
  std::string Hex() const;
  std::string ShortHex() const { return ShortId(Hex()); }
  // Its line in a trust file.
  std::string Line(absl::string_view name) const;

  friend auto operator<=>(const PublicKey&, const PublicKey&) = default;

 private:
  explicit PublicKey(absl::string_view bytes) : bytes_(bytes) {}
  std::string bytes_;
};

// The keys whose word is taken, each with a name, which may be empty.
using Trust = std::map<PublicKey, std::string>;

// Reads a trust file's text. It must have a key, and nothing but keys, comments
// and blank lines. Errors never quote it: it may be a secret key's.
absl::StatusOr<Trust> ParseTrust(absl::string_view text);

class SecretKey {
 public:
  static absl::StatusOr<SecretKey> Generate();
  // Reads a key file's text, by the rules of ParseTrust.
  static absl::StatusOr<SecretKey> Parse(absl::string_view text);

  // The public key, then the signature proper. A move always gets the same.
  absl::StatusOr<std::string> Sign(const Move& move) const;

  const PublicKey& public_key() const { return public_key_; }
  std::string FileText() const;

 private:
  static absl::StatusOr<SecretKey> FromSeed(std::string seed);
  SecretKey(std::string seed, PublicKey public_key)
      : seed_(std::move(seed)), public_key_(std::move(public_key)) {}

  std::string seed_;
  PublicKey public_key_;
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_SIGNATURE_H_
