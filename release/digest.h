#ifndef MODCAST_RELEASE_DIGEST_H_
#define MODCAST_RELEASE_DIGEST_H_

#include <array>
#include <compare>
#include <memory>
#include <string>
#include <utility>

#include "base/status.h"

struct SHA256state_st;

namespace modcast {

// A SHA-256 digest.
class Digest {
 public:
  static constexpr size_t kSize = 32;
  // The fewest hex digits that may stand for a release id.
  static constexpr size_t kShortHexSize = 12;

  static Digest Of(absl::string_view bytes);
  static absl::StatusOr<Digest> FromBytes(absl::string_view bytes);
  static absl::StatusOr<Digest> FromHex(absl::string_view hex);

  absl::string_view bytes() const { return {bytes_.data(), kSize}; }
  std::string Hex() const;
  std::string ShortHex() const { return Hex().substr(0, kShortHexSize); }

  friend auto operator<=>(const Digest&, const Digest&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Digest& digest) {
    return H::combine(std::move(state), digest.bytes());
  }

 private:
  friend class Hasher;
  std::array<char, kSize> bytes_{};
};

// Digests bytes that arrive in pieces.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void Update(absl::string_view bytes);
  // Returns the digest of all that was added, and starts afresh.
  Digest Finish();

 private:
  std::unique_ptr<SHA256state_st> context_;
};

// The start of an id in hex, as Digest::ShortHex() gives it.
inline std::string ShortId(const std::string& hex) {
  return hex.substr(0, Digest::kShortHexSize);
}

}  // namespace modcast

#endif  // MODCAST_RELEASE_DIGEST_H_
