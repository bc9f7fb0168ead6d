// These bytes and ids are stored and signed. A change to one of them needs a
// new version of its format.

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "release/encoding.h"
#include "release/move.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string Hashed(absl::string_view bytes) {
  return std::string(Digest::Of(bytes).bytes());
}

absl::StatusOr<ReleasePtr> DecodeManifest(const std::string& manifest) {
  return Release::Decode(Digest::Of(manifest), manifest);
}

ReleasePtr SampleRelease() {
  const Node tree = Corpus().Tree({{"a.py", "x"}});
  return ReleaseOf({{.name = "a",
                     .version = "1.0",
                     .kind = Distribution::Kind::kProject,
                     .tags = {"py3-none-any"},
                     .requirements = {"b"},
                     .files = tree,
                     .entries = {"a.py"},
                     .bytecode = {{{.magic = 300, .optimize = 1}, tree}},
                     .test_bytecode = {{{.magic = 5}, tree}}}});
}

Move CanaryMove(uint32_t percent) {
  return {
      ChannelName::Parse("prod").value(),
      2,
      {Digest::Of("old"), ChannelState::Canary{Digest::Of("new"), percent}}};
}

TEST(DigestTest, IsSha256) {
  const std::string hex =
      "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(Digest::Of("abc").Hex(), hex);
  EXPECT_EQ(Digest::FromHex(hex).value(), Digest::Of("abc"));
  EXPECT_TRUE(IsInvalid(Digest::FromHex(hex.substr(1))));
  EXPECT_TRUE(IsInvalid(Digest::FromHex("g" + hex.substr(1))));
}

TEST(EncodingTest, ANumberHasOneSpelling) {
  for (const auto& [value, hex] :
       std::map<uint64_t, std::string>{{0, "00"},
                                       {127, "7f"},
                                       {128, "8001"},
                                       {300, "ac02"},
                                       {UINT64_MAX, "ffffffffffffffffff01"}}) {
    Encoder out("f");
    out.Number(value);
    const std::string bytes = std::move(out).Finish();
    EXPECT_EQ(absl::BytesToHexString(bytes), "0166" + hex);
    Decoder in("f", bytes);
    EXPECT_EQ(in.Number(), value);
    ASSERT_OK(in.Finish());
  }
  for (const char* hex : {"", "80", "8000", "ff8000", "0000",
                          "ffffffffffffffffff02", "8080808080808080808001"}) {
    const std::string bytes = "\1f" + absl::HexStringToBytes(hex);
    Decoder in("f", bytes);
    in.Number();
    EXPECT_TRUE(IsInvalid(in.Finish())) << hex;
  }
}

TEST(DirectoryFormatTest, HasTheseBytes) {
  Corpus corpus;
  const Node below = corpus.Tree({{"a.py", "x"}});
  EXPECT_EQ(below.digest.Hex(),
            "f87d8e3cb2ae3cb5cd93df3916030a1dcc3f56be6a35c60f2bd4fa318e37d3e8");
  EXPECT_EQ(Node::EmptyDirectory().digest.Hex(),
            "6ea2c7021ae6fda87f32be281973364c3bdeec3adaeb4955e57c47df0f2c8bc2");
  const std::string bytes = "\15modcast dir 1\4\1Z\0"s + Hashed("xyz") +
                            "\3\1a\1" + Hashed("#!") + "\2\1b\2\1a\2é\3" +
                            std::string(below.digest.bytes()) + "\1\2";
  const Directory::Entries entries = {{"Z", corpus.Leaf("xyz")},
                                      {"a", corpus.Leaf("#!")},
                                      {"b", Node::Symlink("a")},
                                      {"é", below}};
  EXPECT_EQ(Directory::Create(entries).value().Encode(), bytes);
  EXPECT_EQ(Directory::Decode(bytes).value().entries(), entries);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(IsInvalid(Directory::Decode(bytes.substr(0, size)))) << size;
  }
}

TEST(DirectoryFormatTest, RefusesWhatIsNotCanonical) {
  for (const auto& [body, reason] : std::map<std::string, std::string>{
           {"\2\1b\2\1x\1a\2\1x", "out of order"},
           {"\2\1a\2\1x\1a\2\1x", "repeated"},
           {"\1\2..\2\1x", "not allowed"},
           {"\1\1a\4\1x", "out of range"},
           {"\1\1a\2\1x!", "bytes follow"}}) {
    EXPECT_TRUE(
        IsInvalid(Directory::Decode("\15modcast dir 1" + body), reason));
  }
  EXPECT_TRUE(IsInvalid(Directory::Decode("\15modcast dir 2\0"s), "newer"));
}

TEST(ReleaseFormatTest, HasTheseBytes) {
  const ReleasePtr release = SampleRelease();
  const std::string root =
      absl::StrCat("\2\1", release->distributions()[0].files.digest.bytes());
  EXPECT_EQ(release->manifest(),
            "\21modcast release 1\1\1a\0031.0\0\1\14py3-none-any\1\1b"s + root +
                "\1\4a.py\0\0\0\1\xac\2\1"s + root + "\1\5\0"s + root);
  EXPECT_EQ(release->id().Hex(),
            "7af8fe28a1b52fc89db43ad0ba5811464cba46fe2bd22dbe42cbb7abf1c99180");
  EXPECT_EQ(DecodeManifest(release->manifest()).value()->distributions(),
            release->distributions());
}

TEST(ReleaseFormatTest, RefusesACutOrForeignManifest) {
  const std::string manifest = SampleRelease()->manifest();
  for (size_t size = 0; size < manifest.size(); ++size) {
    EXPECT_TRUE(IsInvalid(DecodeManifest(manifest.substr(0, size)))) << size;
  }
  EXPECT_TRUE(
      Fails(Release::Decode(Digest::Of(""), manifest), Code::kDataLoss));
}

TEST(ReleaseFormatTest, HasOneOrder) {
  const ReleasePtr release =
      ReleaseOf({{.name = "X", .requirements = {"p", "q"}}, {.name = "Y"}});
  EXPECT_EQ(
      ReleaseOf({{.name = "Y"}, {.name = "X", .requirements = {"q", "p", "q"}}})
          ->id(),
      release->id());
  std::string swapped = release->manifest();
  std::swap(swapped[swapped.find('X')], swapped[swapped.find('Y')]);
  EXPECT_TRUE(IsInvalid(DecodeManifest(swapped), "not sorted"));
  EXPECT_TRUE(
      IsInvalid(Release::Create({{.name = "a"}, {.name = "a"}}), "same"));
  EXPECT_TRUE(IsInvalid(Release::Create({{.name = "a", .entries = {".."}}})));
}

TEST(BundleFormatTest, HasTheseBytes) {
  Corpus corpus;
  const Node tree = corpus.Tree({{"a.py", "x"}});
  const std::string site = "\15modcast dir 1\1\4a.py\0"s + Hashed("x") + "\1";
  const std::string root = "\15modcast dir 1\1\4site\3" + Hashed(site) + "\1\1";
  EXPECT_EQ(corpus.Bundle(tree), "\x83\0\0\0\0\0\0\0\20modcast bundle 1\2\67"s +
                                     root + "\66" + site + "\1\1x");
}

TEST(MoveFormatTest, HasTheseBytes) {
  Move move = CanaryMove(5);
  const std::string start = "\16modcast move 1\4prod\2" + Hashed("old");
  EXPECT_EQ(move.Encode(), start + "\5" + Hashed("new"));
  move.state.canary.reset();
  EXPECT_EQ(move.Encode(), start + '\0');
}

TEST(CanaryTest, AHostJoinsAtItsOwnPercentageAndStays) {
  for (const auto& [host, place] : std::map<std::string, uint32_t>{
           {"web-1", 39}, {"web-2", 1}, {"db-1", 77}, {"", 99}}) {
    for (uint32_t percent = 1; percent <= 99; ++percent) {
      Move move = CanaryMove(percent);
      move.generation = percent;
      ASSERT_EQ(move.ReleaseFor(host),
                Digest::Of(percent > place ? "new" : "old"))
          << host << " at " << percent;
    }
  }
}

TEST(CanaryTest, TakesItsShareOfHosts) {
  const Move move = CanaryMove(10);
  int joined = 0;
  for (int i = 0; i < 10'000; ++i) {
    joined += move.ReleaseFor(absl::StrCat("node", i)) == Digest::Of("new");
  }
  EXPECT_NEAR(joined, 1000, 100);
}

}  // namespace
}  // namespace modcast
