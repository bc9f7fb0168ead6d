// Small inputs that ask for much work or memory, or that would garble an error.

#include "base/compression.h"
#include "base/host_port.h"
#include "base/text.h"
#include "client/audit/process_log.h"
#include "client/publish/elf.h"
#include "client/publish/references.h"
#include "client/publish/zip_archive.h"
#include "release/audit_record.h"
#include "release/encoding.h"
#include "release/limits.h"
#include "server/net/ip_address.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

absl::Status Unzip(const std::string& zip) {
  ASSIGN_OR_RETURN(const File archive,
                   File::Open(fuzz::WriteScratch("zip", zip), O_RDONLY));
  ASSIGN_OR_RETURN(const auto members, ListZip(archive));
  for (const ZipMember& member : members) {
    RETURN_IF_ERROR(ReadZipMember(
        archive, member, [](absl::string_view) { return absl::OkStatus(); }));
  }
  return absl::OkStatus();
}

TEST(HostileZipTest, AMemberCannotSkipIntoTheBytesOfTheNext) {
  std::string zip = fuzz::MakeZip({{"a", "same"}, {"b", "same"}});
  ASSERT_OK(Unzip(zip));
  // The first header's extra field now covers all up to the second's bytes.
  zip[28] = static_cast<char>(zip.rfind("same") - zip.find("same"));
  EXPECT_TRUE(IsInvalid(Unzip(zip), "overlap"));
}

TEST(HostileZipTest, AnOffsetBeyondAnyFileIsTheArchivesFault) {
  std::string zip = fuzz::MakeZip({{"a", ""}}, {.zip64 = true});
  zip[zip.find("PK\6\6") - 1] = '\xff';
  EXPECT_TRUE(IsInvalid(Unzip(zip), "damaged"));
}

TEST(HostileElfTest, RepeatedEntriesCountOnce) {
  const auto workspace = Workspace::Create().value();
  const Node library = workspace->AddBytes(fuzz::MakeElf("a:b", 100)).value();
  EXPECT_THAT(LibrarySearchPath(library, *workspace), ElementsAre("a", "b"));
}

TEST(HostileElfTest, OnlyNamesThatAReleaseCanHoldBecomeRequirements) {
  const auto workspace = Workspace::Create().value();
  const std::string library = fuzz::MakeElf("$ORIGIN//../q:$ORIGIN/../\xff");
  std::vector<Draft> drafts = {
      {.files = {{"site/p/e.so", workspace->AddBytes(library).value()}}}};
  ASSERT_OK(RequireReferents(drafts, *workspace));
  EXPECT_THAT(drafts[0].distribution.requirements, ElementsAre("q"));
}

TEST(HostileListTest, ARunOfEmptyNamesIsRefusedAtItsSecond) {
  Encoder out("f");
  out.Strings(std::vector<std::string>(1000));
  const std::string bytes = std::move(out).Finish();
  Decoder in("f", bytes);
  EXPECT_LE(in.SortedStrings().size(), 2U);
  EXPECT_TRUE(IsInvalid(in.Finish(), "not sorted"));
}

TEST(HostileListTest, ASetOfModulesIsRefusedByItsCount) {
  Encoder out("modcast modules 1");
  out.Number(kMaxTreeEntries + 1);
  const std::string bytes =
      std::move(out).Finish() + std::string(kMaxTreeEntries + 1, '\0');
  EXPECT_TRUE(IsInvalid(
      ModuleSet::Unpack(Digest::Of(bytes), Compress(bytes, 1)), "of range"));
}

TEST(HostileTreeTest, RepeatedDirectoriesCannotMakeAVastListing) {
  DirectorySet directories;
  Node node = Node::EmptyDirectory();
  for (int depth = 0; depth < 7; ++depth) {
    Directory::Entries entries;
    for (const char letter : std::string("abcdefg")) {
      entries[std::string(kMaxNameSize, letter)] = node;
    }
    node = directories.Add(Directory::Create(entries).value());
  }
  const Node root = BuildTree({{kSiteRoot, node}}, directories).value();
  EXPECT_TRUE(IsInvalid(ListTree(root, directories), "256 MiB"));
}

TEST(HostileTreeTest, AClaimedCountDoesNotAdmitAHeaderOfGigabytes) {
  struct NoSink : TreeSink {
    absl::Status Begin(const Listing&) override { return absl::OkStatus(); }
    absl::Status Write(size_t, uint64_t, absl::string_view) override {
      return absl::OkStatus();
    }
  } sink;
  DirectorySet directories;
  BundleReader reader(
      {.kind = Node::Kind::kDirectory, .count = kMaxTreeEntries}, directories,
      sink);
  const std::string one_gibibyte("\0\0\0\x40\0\0\0\0", 8);
  EXPECT_TRUE(Fails(reader.Consume(one_gibibyte), Code::kDataLoss, "large"));
}

TEST(HostileTagsTest, LongNamesAreRefusedBeforeTheyAreMultiplied) {
  const std::string name(1000, 'x');
  EXPECT_TRUE(IsInvalid(ExpandTags("a.b-c.d-" + name)));
  EXPECT_TRUE(IsInvalid(
      Interpreter::Parse(".cpython-312-" + name + "-linux-gnu.so", "2.36")));
}

TEST(HostileTagsTest, ThousandsAreComparedWithoutTryingEachPair) {
  std::vector<std::string> old_python;
  std::vector<std::string> new_python;
  for (int i = 0; i < 4096; ++i) {
    old_python.push_back(absl::StrCat("cp310-cp310-manylinux", i, "_i686"));
    new_python.push_back(absl::StrCat("cp311-abi3-manylinux", i, "_i686"));
  }
  EXPECT_FALSE(TagsOverlap(old_python, new_python));
  old_python.emplace_back("cp312-none-any");
  EXPECT_TRUE(TagsOverlap(old_python, new_python));
}

TEST(HostileLogTest, AnEmptyNameIsLeftOutOfWhatAForkInherited) {
  const std::string lines = "start\t1\t7\ninherited\t1\ta\t\tb\ni\t2\tc\n";
  ProcessLog log(fuzz::WriteScratch("log", std::string(8, '\0') + lines));
  ASSERT_OK(log.Poll());
  EXPECT_THAT(log.Take(absl::InfiniteFuture()).value().records.at(0).modules,
              ElementsAre("a", "b"));
}

TEST(HostileTextTest, ByteOrderMarksAmongSpacesAreTrimmed) {
  EXPECT_EQ(Trim(" \xef\xbb\xbf\xef\xbb\xbf name\r\n"), "name");
}

TEST(HostileTextTest, RefusalsEscapeWhatTheyQuote) {
  const std::string name = "a\nb";
  DirectorySet directories;
  for (const absl::Status& refusal :
       {Digest::FromHex(name).status(), HostPort::Parse(name, 1).status(),
        IpNetwork::Parse(name).status(),
        Directory::Create({{name, {.size = kMaxFileSize + 1}}}).status(),
        BuildTree({{name, {}}, {name + "/c", {}}}, directories).status(),
        Release::Create({{.name = name}, {.name = name}}).status()}) {
    EXPECT_TRUE(IsInvalid(refusal, "a\\x0ab"));
  }
}

}  // namespace
}  // namespace modcast
