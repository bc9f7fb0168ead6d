// What an interpreter finds in a release, and which releases may be made.

#include "absl/strings/str_cat.h"
#include "client/publish/compose.h"
#include "release/lookup.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

constexpr char kFor311[] = "cp311-cp311-linux_x86_64";
constexpr char kFor312[] = "cp312-cp312-linux_x86_64";

class LookupTest : public testing::Test, protected Corpus {
 protected:
  absl::StatusOr<FoundModule> Find(const ReleasePtr& release,
                                   const std::string& name,
                                   const std::string& abi = "312") {
    return FindModule(Selection(release, Cpython(abi)), directories, name);
  }
};

TEST_F(LookupTest, TriesWhatPythonTriesInItsOrder) {
  const std::vector<std::string> order = {
      "m/__init__.so",  "m/__init__.py",
      "m/__init__.pyc", "m.cpython-312-x86_64-linux-gnu.so",
      "m.abi3.so",      "m.so",
      "m.py",           "m.pyc"};
  Files files = {{"m/data.txt", ""}, {"m.cpython-311-x86_64-linux-gnu.so", ""}};
  for (const std::string& path : order) files[path] = path;
  for (const std::string& path : order) {
    const FoundModule found =
        Find(ReleaseOf({Source("m", files)}), "m").value();
    EXPECT_EQ(found.origin, path);
    EXPECT_EQ(found.file, Leaf(path));
    EXPECT_EQ(found.directory, path.starts_with("m/") ? "m" : "");
    files.erase(path);
  }
  EXPECT_EQ(Find(ReleaseOf({Source("m", files)}), "m").value().kind,
            FoundModule::Kind::kNamespace);
}

TEST_F(LookupTest, MergesANamespaceAndStopsAtAModule) {
  const ReleasePtr release =
      ReleaseOf({Wheel("a", {{"ns/a.py", ""}, {"ns/a/hidden.py", ""}}),
                 Wheel("b", {{"ns/b/__init__.py", ""}, {"ns/c.py/d", ""}})});
  EXPECT_EQ(Find(release, "ns.a").value().origin, "ns/a.py");
  EXPECT_EQ(Find(release, "ns.b").value().origin, "ns/b/__init__.py");
  for (const char* name : {"other", "ns.c", "ns.A", "ns.a.hidden"}) {
    EXPECT_TRUE(Fails(Find(release, name), Code::kNotFound, name));
  }
}

TEST_F(LookupTest, FollowsSymlinksAcrossDistributions) {
  const ReleasePtr release =
      ReleaseOf({Source("a", {{"a/link", "-> ../b"},
                              {"a/loop.py", "-> loop.py"},
                              {"a/broken.py", "-> gone"}}),
                 Source("b", {{"b/m.py", "real"}})});
  const FoundModule found = Find(release, "a.link.m").value();
  EXPECT_EQ(found.origin, "a/link/m.py");
  EXPECT_EQ(found.file, Leaf("real"));
  EXPECT_TRUE(Fails(Find(release, "a.loop"), Code::kNotFound));
  EXPECT_TRUE(Fails(Find(release, "a.broken"), Code::kNotFound));
}

TEST_F(LookupTest, FollowsFortySymlinksInAllAsLinuxDoes) {
  // Link N takes 2^(N+1) - 1 hops, though they nest only N deep.
  Files files = {{"m.py", ""}, {"0", "-> ."}};
  for (int i = 1; i <= 5; ++i) {
    files[absl::StrCat(i)] = absl::StrCat("-> ", i - 1, "/", i - 1);
  }
  const Selection selection(ReleaseOf({Source("m", files)}), std::nullopt);
  EXPECT_TRUE(FindPath(selection, directories, "4/2/0/0/m.py").value());
  EXPECT_FALSE(FindPath(selection, directories, "4/2/0/0/0/m.py").value());
  EXPECT_FALSE(FindPath(selection, directories, "5/m.py").value());
}

TEST_F(LookupTest, TakesTheBestVariantAndExplainsALack) {
  const ReleasePtr release = ReleaseOf({Wheel("m", {{"m.py", "pure"}}),
                                        Wheel("m", {{"m.py", "fast"}}, kFor312),
                                        Wheel("n", {{"n.py", ""}}, kFor311)});
  EXPECT_EQ(Find(release, "m").value().file, Leaf("fast"));
  EXPECT_EQ(Find(release, "m", "311").value().file, Leaf("pure"));
  EXPECT_TRUE(Fails(Find(release, "n.x"), Code::kFailedPrecondition, kFor311));
}

class ConflictTest : public testing::Test, protected Corpus {
 protected:
  absl::Status Check(std::vector<Distribution> distributions) {
    return CheckRelease(*ReleaseOf(std::move(distributions)), directories);
  }
};

TEST_F(ConflictTest, OnePathHoldsOneThing) {
  const Distribution a = Wheel("a", {{"ns/x", "1"}});
  ASSERT_OK(Check({a, Wheel("b", {{"ns/x", "1"}, {"ns/y", "2"}})}));
  for (const Files& other : {Files{{"ns/x", "2"}}, Files{{"ns/x/y", "1"}},
                             Files{{"ns/x", "-> y"}}}) {
    EXPECT_TRUE(IsInvalid(Check({a, Wheel("b", other)}),
                          "a 1 and b 1 have different contents at ns/x"));
  }
}

TEST_F(ConflictTest, PathsConflictOnlyWithinOneView) {
  const Distribution a = Wheel("a", {{"x.py", "1"}}, kFor312);
  ASSERT_OK(Check({a, Wheel("a", {{"x.py", "2"}})}));
  ASSERT_OK(Check({a, Wheel("b", {{"x.py", "2"}}, kFor311)}));
  EXPECT_TRUE(IsInvalid(Check({a, Source("b", {{"x.py", "2"}})}), "at x.py"));
}

TEST_F(ConflictTest, TheManifestsNamesAreThoseOfTheTrees) {
  Distribution source = Source("a", {{"a.py", ""}, {"hidden.pth", ""}});
  source.entries.pop_back();
  EXPECT_TRUE(IsInvalid(Check({source}), "top-level names of a"));
}

class ComposeTest : public testing::Test, protected Corpus {
 protected:
  absl::StatusOr<std::vector<Distribution>> Publish(
      std::vector<Distribution> published, const ComposeRules& rules) {
    const auto release = Compose(std::move(published), current_.get(), rules);
    if (!release.ok()) return release.status();
    return (*release)->distributions();
  }

  const Distribution for311_ = Wheel("my-lib", {{"l.py", ""}}, kFor311);
  const Distribution for312_ = Wheel("my-lib", {{"l.py", ""}}, kFor312);
  const Distribution a_ = Source("ns.a", {{"ns/a.py", "1"}});
  const Distribution b_ = Source("ns.b", {{"ns/b.py", "1"}});
  const Distribution new_a_ = Source("ns.a", {{"ns/a.py", "2"}});
  const ReleasePtr current_ = ReleaseOf({for311_, for312_, a_, b_});
};

TEST_F(ComposeTest, NothingVanishesUnasked) {
  EXPECT_TRUE(Fails(Publish({for311_, for312_, new_a_}, {}),
                    Code::kFailedPrecondition, "drop ns.b from"));
  EXPECT_TRUE(Fails(Publish({for312_, a_, b_}, {}), Code::kFailedPrecondition,
                    "drop my-lib for cp311"));
  EXPECT_THAT(Publish({new_a_}, {.prune = true}).value(), ElementsAre(new_a_));
  EXPECT_THAT(Publish({new_a_}, {.update = true}).value(),
              ElementsAre(for311_, for312_, new_a_, b_));
}

TEST_F(ComposeTest, AnUpdateKeepsVariantsOfTheSameVersionOnly) {
  const Distribution pure = Wheel("my-lib", {{"l.py", ""}});
  const Distribution next =
      Wheel("my-lib", {{"l.py", ""}}, "py3-none-any", "2");
  EXPECT_THAT(Publish({pure}, {.update = true}).value(),
              ElementsAre(for311_, for312_, pure, a_, b_));
  EXPECT_THAT(Publish({next}, {.update = true}).value(),
              ElementsAre(next, a_, b_));
}

TEST_F(ComposeTest, RemovesByProjectOrNamespaceName) {
  EXPECT_THAT(Publish({}, {.update = true, .removed = {"My_Lib"}}).value(),
              ElementsAre(a_, b_));
  EXPECT_THAT(Publish({}, {.update = true, .removed = {"ns"}}).value(),
              ElementsAre(for311_, for312_));
  EXPECT_TRUE(Fails(Publish({}, {.removed = {"n"}}), Code::kNotFound, "'n'"));
  EXPECT_THAT(Publish({a_}, {.update = true, .removed = {"ns"}}).value(),
              ElementsAre(for311_, for312_, a_));
}

}  // namespace
}  // namespace modcast
