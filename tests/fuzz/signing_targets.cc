// Key files and signatures.

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "release/signature.h"
#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

const SecretKey& Key() {
  static const auto* const kKey = new SecretKey(
      SecretKey::Parse("modcast-secret-key " + Digest::Of("a seed").Hex())
          .value());
  return *kKey;
}

Move SignedMove() {
  return {ChannelName::Parse("prod").value(), 41, {Digest::Of("a release")}};
}

bool FuzzTrustFile(absl::string_view input) {
  const absl::StatusOr<Trust> trust = ParseTrust(input);
  if (!Accepted(trust)) return false;
  REQUIRE(!trust->empty());
  for (const auto& [key, name] : *trust) {
    REQUIRE(absl::StrContains(absl::AsciiStrToLower(input), key.Hex()));
    REQUIRE(ParseTrust(key.Line(name)).value().contains(key));
  }
  return true;
}

bool FuzzSecretKey(absl::string_view input) {
  const absl::StatusOr<SecretKey> key = SecretKey::Parse(input);
  if (!Accepted(key)) {
    // A refusal never quotes a key, even in part.
    REQUIRE(!absl::StrContains(key.status().message(),
                               Digest::Of("a seed").ShortHex()));
    return false;
  }
  REQUIRE(SecretKey::Parse(key->FileText()).value().public_key() ==
          key->public_key());
  REQUIRE(!ParseTrust(input).ok());
  return true;
}

// A move has one signature by a key, and nothing else passes for it.
bool FuzzSignature(absl::string_view input) {
  static const std::string kSignature = Key().Sign(SignedMove()).value();
  const bool valid = Key().public_key().Signed(SignedMove(), input);
  REQUIRE(valid == (input == kSignature));
  REQUIRE((PublicKey::ClaimedBy(input) == Key().public_key()) || !valid);
  return valid;
}

}  // namespace

FuzzTargets SigningTargets() {
  const std::string line = Key().public_key().Line("ci");
  return {
      {"trust_file", FuzzTrustFile, {"\xef\xbb\xbf# keys\r\n" + line + line}},
      {"secret_key", FuzzSecretKey, {"# mine\n" + Key().FileText()}},
      {"signature", FuzzSignature, {Key().Sign(SignedMove()).value()}},
  };
}

}  // namespace modcast::fuzz
