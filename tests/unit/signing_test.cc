#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/threads.h"
#include "client/remote/verifier.h"
#include "client/settings/key_files.h"
#include "release/signature.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

SecretKey KeyOf(char digit) {
  return SecretKey::Parse("modcast-secret-key " + std::string(64, digit))
      .value();
}

Move MoveOf(const std::string& channel, int64_t generation,
            const std::string& release = "one") {
  return {
      ChannelName::Parse(channel).value(), generation, {Digest::Of(release)}};
}

SignedMove SignedBy(const SecretKey& key, const Move& move) {
  return {move, key.Sign(move).value()};
}

TEST(SignatureTest, CoversEveryFieldAndEveryByteCounts) {
  const SecretKey key = SecretKey::Generate().value();
  Move move = MoveOf("prod", 7);
  move.state.canary = {Digest::Of("two"), 10};
  const std::string signature = key.Sign(move).value();
  EXPECT_TRUE(key.public_key().Signed(move, signature));
  EXPECT_EQ(PublicKey::ClaimedBy(signature), key.public_key());
  EXPECT_FALSE(KeyOf('1').public_key().Signed(move, signature));

  std::vector<Move> others(7, move);
  others[0].channel = ChannelName::Parse("dev").value();
  others[1].generation = 8;
  others[2].skipped = 1;
  others[3].state.release = Digest::Of("other");
  others[4].state.canary->release = Digest::Of("other");
  others[5].state.canary->percent = 11;
  others[6].state.canary.reset();
  for (const Move& other : others) {
    EXPECT_FALSE(key.public_key().Signed(other, signature));
  }
  for (size_t i = 0; i < signature.size(); ++i) {
    std::string flipped = signature;
    flipped[i] ^= 1;
    EXPECT_FALSE(key.public_key().Signed(move, flipped)) << i;
    EXPECT_FALSE(key.public_key().Signed(move, signature.substr(0, i))) << i;
  }
  EXPECT_FALSE(key.public_key().Signed(move, signature + '\0'));
}

TEST(KeyFileTest, ReadsFilesAsPeopleSaveThem) {
  const PublicKey a = KeyOf('a').public_key();
  const PublicKey b = KeyOf('b').public_key();
  const std::string clean = a.Line("first key") + b.Line("");
  const std::string bom = "\xef\xbb\xbf";
  for (const std::string& text :
       {clean, bom + a.Line("first key") + bom + b.Line(""), clean + clean,
        "# Ours\n\n" + clean + "\n \t\n# " + KeyOf('c').public_key().Line("x"),
        absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(clean, {{"\n", "\r"}}),
        absl::StrReplaceAll(clean, {{"\n", " # Why\n  "}}),
        absl::StrReplaceAll(clean, {{"-key ", "-key\t "}}),
        absl::StrReplaceAll(clean, {{a.Hex(), absl::AsciiStrToUpper(a.Hex())}}),
        clean.substr(0, clean.size() - 1)}) {
    EXPECT_EQ(ParseTrust(text).value(), (Trust{{a, "first key"}, {b, ""}}))
        << text;
  }
  const std::string secret = KeyOf('a').FileText();
  EXPECT_EQ(SecretKey::Parse(bom + "# CI\r\n " + secret + "\r\n")->public_key(),
            a);
}

TEST(KeyFileTest, RefusesAllElseAndQuotesNoSecret) {
  const SecretKey key = KeyOf('a');
  const std::string line = key.public_key().Line("name");
  const std::string unended = line.substr(0, line.size() - 1);
  for (const auto& [text, reason] : std::map<std::string, std::string>{
           {"", "no key"},
           {" \n# " + line, "no key"},
           {line + line.substr(0, 50), "line 2: expected"},
           {unended + line, "two keys"},
           {key.FileText(), "secret key"},
           {unended + key.FileText(), "secret key"},
           {std::string(64, 'a'), "line 1: expected"},
           {std::string("m\0o\0d\0", 6), "UTF-8"}}) {
    EXPECT_TRUE(IsInvalid(ParseTrust(text), reason));
    EXPECT_FALSE(IsInvalid(ParseTrust(text), "aaaa"));
  }
  EXPECT_TRUE(IsInvalid(SecretKey::Parse(line), "public key"));
  EXPECT_TRUE(IsInvalid(
      SecretKey::Parse(key.FileText() + KeyOf('b').FileText()), "several"));
  EXPECT_TRUE(IsInvalid(ReadSecretKey("/dev/zero"), "1 MiB"));
}

class VerifierTest : public testing::Test {
 protected:
  VerifierOptions Trusting(const std::vector<SecretKey>& keys) const {
    VerifierOptions options{.seen_directory = scratch_.path() / "v1/seen"};
    for (const SecretKey& key : keys) options.trust[key.public_key()];
    return options;
  }

  absl::Status CheckHead(const std::vector<SecretKey>& keys,
                         const Move& move) const {
    ASSIGN_OR_RETURN(const SeenMove floor,
                     Verifier(Trusting(keys)).Floor(move.channel));
    return floor.CheckNotAfter(move);
  }

  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const SecretKey old_ = KeyOf('1');
  const SecretKey new_ = KeyOf('2');
};

TEST_F(VerifierTest, AnIdNeedsAGoodMoveThatNamesIt) {
  Verifier verifier(Trusting({old_}));
  const Move move = MoveOf("staging", 1);
  const Digest& id = move.state.release;
  const SignedMove other = SignedBy(old_, MoveOf("staging", 2, "two"));
  // The second is the first's signature, now remembered, on another move.
  ASSERT_OK(verifier.CheckMove(other));
  std::vector<SignedMove> claims = {
      other, {move, other.signature}, SignedBy(new_, move), {move, ""}};
  EXPECT_TRUE(Fails(verifier.CheckRelease(id, std::nullopt, claims),
                    Code::kPermissionDenied));
  claims.push_back(SignedBy(old_, move));
  EXPECT_EQ(verifier.CheckRelease(id, move.channel, claims).value(),
            old_.public_key());
  EXPECT_TRUE(
      Fails(verifier.CheckRelease(id, MoveOf("prod", 1).channel, claims),
            Code::kPermissionDenied, "for prod"));
}

TEST_F(VerifierTest, VouchingCoversNoCanary) {
  Move move = MoveOf("prod", 1);
  VerifierOptions options = Trusting({old_});
  options.vouched = {move.state.release, Digest::Of("two")};
  EXPECT_EQ(Verifier(options).CheckMove({move}).value(), std::nullopt);
  move.state.canary = {Digest::Of("two"), 10};
  EXPECT_TRUE(Fails(Verifier(options).CheckMove({move}),
                    Code::kPermissionDenied, "not signed"));
}

TEST_F(VerifierTest, TheFloorIsTheNewestMoveOfAKeyThatIsStillTrusted) {
  Verifier verifier(Trusting({old_, new_}));
  ASSERT_OK(verifier.NoteHead(MoveOf("prod", 9), old_.public_key()));
  ASSERT_OK(verifier.NoteHead(MoveOf("prod", 5), new_.public_key()));
  EXPECT_TRUE(Fails(CheckHead({old_, new_}, MoveOf("prod", 8)),
                    Code::kPermissionDenied, "--after 9"));
  EXPECT_TRUE(Fails(CheckHead({old_, new_}, MoveOf("prod", 9, "two")),
                    Code::kPermissionDenied, "is not the prod@9"));
  ASSERT_OK(CheckHead({old_, new_}, MoveOf("prod", 9)));
  ASSERT_OK(CheckHead({old_, new_}, MoveOf("dev", 1)));
  ASSERT_OK(CheckHead({new_}, MoveOf("prod", 5)));
  EXPECT_TRUE(
      Fails(CheckHead({new_}, MoveOf("prod", 4)), Code::kPermissionDenied));
}

TEST_F(VerifierTest, RacingWritersNeverLowerTheFloor) {
  constexpr int64_t kMoves = 32;
  ASSERT_OK(ParallelFor(kMoves, 8, [&](size_t i) {
    return Verifier(Trusting({old_}))
        .NoteHead(MoveOf("prod", kMoves - static_cast<int64_t>(i)),
                  old_.public_key());
  }));
  EXPECT_TRUE(Fails(CheckHead({old_}, MoveOf("prod", 1)),
                    Code::kPermissionDenied, "--after 32"));
}

TEST_F(VerifierTest, ADamagedRecordIsNotTakenForNone) {
  const VerifierOptions options = Trusting({old_});
  ASSERT_OK(Verifier(options).NoteHead(MoveOf("prod", 9), old_.public_key()));
  const fs::path record = ListDirectory(options.seen_directory)->at(0);
  ASSERT_OK(ReplaceFile(record, ""));
  EXPECT_TRUE(Fails(CheckHead({old_}, MoveOf("prod", 1)),
                    Code::kPermissionDenied, record.string()));
}

}  // namespace
}  // namespace modcast
