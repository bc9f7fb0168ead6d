// What the parsers take, and what they refuse.

#include "absl/strings/str_join.h"
#include "base/host_port.h"
#include "release/limits.h"
#include "release/names.h"
#include "release/tags.h"
#include "release/tree_walk.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;
using Strings = std::vector<std::string>;

TEST(RefTest, TellsChannelsMovesAndIdsApart) {
  struct Case {
    std::string text, normal, channel;
    int64_t generation;
  };
  const std::string id(64, 'a');
  for (const auto& [text, normal, channel, generation] :
       std::vector<Case>{{"prod", "prod", "prod", 0},
                         {" Team/A_1.x-y\n", "team/a_1.x-y", "team/a_1.x-y", 0},
                         {"PROD@041", "prod@41", "prod", 41},
                         {"0123456789a", "0123456789a", "0123456789a", 0},
                         {"0123456789AB", "0123456789ab", "", 0},
                         {id, id, "", 0}}) {
    SCOPED_TRACE(text);
    const Ref ref = Ref::Parse(text).value();
    EXPECT_EQ(ref.str(), normal);
    EXPECT_EQ(ref.channel() ? ref.channel()->str() : "", channel);
    EXPECT_EQ(ref.generation(), generation);
    EXPECT_EQ(ref.follows_channel(), normal == channel);
  }
}

TEST(RefTest, RefusesBadSpellings) {
  for (const char* text :
       {"", "@1", "prod@", "prod@0", "prod@-1", "prod@x", "prod@1@2", "a b",
        "prod@1.5", "prod@99999999999999999999", "0123456789ab@1"}) {
    EXPECT_TRUE(IsInvalid(Ref::Parse(text))) << text;
  }
}

TEST(ChannelNameTest, RefusesBadSpellings) {
  ASSERT_OK(ChannelName::Parse(std::string(128, 'x')));
  for (const std::string& text :
       Strings{"", "-x", ".x", "/x", "a:b", "a@1", "é", std::string("a\0b", 3),
               std::string(129, 'x')}) {
    EXPECT_TRUE(IsInvalid(ChannelName::Parse(text), "not a channel")) << text;
  }
  EXPECT_TRUE(IsInvalid(ChannelName::Parse("0123456789ab"), "is a release id"));
}

TEST(HostPortTest, TakesNamesAndAddresses) {
  for (const auto& [text, normal] : Pairs{{"Build.Example", "build.example:7"},
                                          {"a:0", "a:0"},
                                          {"10.0.0.1:65535", "10.0.0.1:65535"},
                                          {"[::1]", "[::1]:7"},
                                          {"[FE80::1]:80", "[fe80::1]:80"}}) {
    EXPECT_EQ(HostPort::Parse(text, 7).value().ToString(), normal);
  }
  for (const char* text : {"", ":80", "a:", "a:65536", "a:-1", "a:b", "::1",
                           "[::1", "[]", "a/b", "u@a", "a b"}) {
    EXPECT_TRUE(IsInvalid(HostPort::Parse(text, 7), "HOST:PORT")) << text;
  }
}

TEST(HostPortTest, OnlyThisMachineIsLoopback) {
  for (const char* text : {"LocalHost", "127.0.0.1", "127.9.9.9", "[::1]"}) {
    EXPECT_TRUE(HostPort::Parse(text, 7).value().IsLoopback()) << text;
  }
  for (const char* text : {"0.0.0.0", "[::]", "128.0.0.1", "1.0.0.127",
                           "127.0.0.1.example", "localhost.example"}) {
    EXPECT_FALSE(HostPort::Parse(text, 7).value().IsLoopback()) << text;
  }
}

TEST(FileNameTest, IsOneComponentOfUtf8) {
  for (const std::string& name :
       Strings{"a.py", "...", ".a", "a b", "a\\b", "é", "\xed\x9f\xbf", "🐍",
               std::string(kMaxNameSize, 'x')}) {
    ASSERT_OK(CheckFileName(name)) << name;
  }
  for (const std::string& name :
       Strings{"", ".", "..", "a/b", std::string("a\0", 2), "\xff", "a\xc3",
               "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
               std::string(kMaxNameSize + 1, 'x')}) {
    EXPECT_TRUE(IsInvalid(CheckFileName(name))) << testing::PrintToString(name);
  }
}

TEST(NamesTest, ModulesProjectsAndEntries) {
  EXPECT_THAT(SplitModuleName("a.b-c.d").value(), ElementsAre("a", "b-c", "d"));
  for (const char* name : {"", ".a", "a.", "a..b", "a/b"}) {
    EXPECT_TRUE(IsInvalid(SplitModuleName(name))) << name;
  }
  EXPECT_EQ(NormalizeProjectName("My.-_Dist_X"), "my-dist-x");
  for (const auto& [entry, name] : Pairs{{"six.py", "six"},
                                         {"a.abi3.so", "a"},
                                         {"a.pkg", "a"},
                                         {"numpy.libs", "numpy.libs"},
                                         {".hidden.py", ".hidden.py"}}) {
    EXPECT_EQ(TopLevelName(entry), name);
  }
}

TEST(SymlinkTest, StaysInsideTheSiteRoot) {
  for (const auto& [path, target] : Pairs{{"site/a", "b/c"},
                                          {"site/a", "."},
                                          {"site/a/b", ".."},
                                          {"site/a/b/c", "../../d"}}) {
    ASSERT_OK(CheckSymlink(path, target));
  }
  for (const auto& [path, target] : Pairs{{"site/a", ""},
                                          {"site/a", "/b"},
                                          {"site/a", ".."},
                                          {"site/a/b", "../../site/c"},
                                          {"site/a/b", "c/../d"},
                                          {"scripts/a", "b"},
                                          {"data/a", "b"}}) {
    EXPECT_TRUE(IsInvalid(CheckSymlink(path, target), "outside"))
        << path << " -> " << target;
  }
}

// The figures are of cpython_tags() and then compatible_tags() in packaging
// 26.4, joined by spaces: for glibc 2.36, with linux_* last as pip has it.
TEST(TagsTest, AreThoseOfPackagingInItsOrder) {
  struct Case {
    std::string abi, machine;
    size_t count;
    std::string digest;
  };
  for (const auto& [abi, machine, count, digest] :
       std::vector<Case>{{"310", "x86_64", 841, "15c9d906dc37"},
                         {"312", "aarch64", 609, "03f832efbf55"},
                         {"313t", "x86_64", 1060, "5588199377cd"},
                         {"315", "x86_64", 1206, "26d79b1779b4"},
                         {"315t", "x86_64", 1206, "fdf48049e029"}}) {
    const Strings tags = Cpython(abi, machine).Tags();
    EXPECT_EQ(tags.size(), count) << abi;
    EXPECT_EQ(Digest::Of(absl::StrJoin(tags, " ")).ShortHex(), digest) << abi;
  }
}

TEST(TagsTest, RefusesOtherInterpreters) {
  for (const char* suffix :
       {"", ".cpython-39-x86_64-linux-gnu.so", ".cpython-312-darwin.so",
        ".cpython-312-x86_64-linux-musl.so",
        ".pypy310-pp73-x86_64-linux-gnu.so"}) {
    EXPECT_TRUE(IsInvalid(Interpreter::Parse(suffix, "2.36"), "not supported"));
  }
  EXPECT_TRUE(IsInvalid(
      Interpreter::Parse(Cpython("312").extension_suffix, "musl"), "glibc"));
}

TEST(TagsTest, ExpandsDottedSets) {
  EXPECT_THAT(
      ExpandTags("PY2.py3-none-a.b").value(),
      ElementsAre("py2-none-a", "py2-none-b", "py3-none-a", "py3-none-b"));
  for (const char* tags : {"", "py3-none", "py3--any", "a-b-c-d", "a.-b-c"}) {
    EXPECT_TRUE(IsInvalid(ExpandTags(tags))) << tags;
  }
}

TEST(TagsTest, OverlapIfOneInterpreterTakesBoth) {
  const Strings own = {"cp312-cp312-manylinux_2_28_x86_64"};
  for (const char* tag : {"py3-none-any", "cp310-abi3-manylinux2014_x86_64",
                          "cp312-cp312-linux_x86_64"}) {
    EXPECT_TRUE(TagsOverlap(own, {tag})) << tag;
  }
  for (const char* tag :
       {"py2-none-any", "cp313-abi3-linux_x86_64", "cp311-cp311-linux_x86_64",
        "cp312-cp312-linux_aarch64", "cp312-cp312-win_amd64"}) {
    EXPECT_FALSE(TagsOverlap(own, {tag})) << tag;
  }
  EXPECT_TRUE(TagsOverlap(own, {}));
}

}  // namespace
}  // namespace modcast
