// How a host plans a view, stages its trees and indexes its modules.

#include <array>
#include <cstring>

#include "base/file.h"
#include "client/cache/module_index.h"
#include "client/cache/staged_tree.h"
#include "client/cache/view_plan.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

class ViewPlanTest : public testing::Test, protected Corpus {
 protected:
  static ViewPlan Plan(std::vector<Distribution> distributions,
                       uint32_t magic = 1, const std::string& owner = "prod") {
    return {ReleaseOf(std::move(distributions)),
            {{Cpython("312"), {magic}}, owner}};
  }

  static const Unit& UnitOf(const ViewPlan& plan, const std::string& name) {
    return plan.units()[plan.names().at(name)];
  }

  // What an import of `name` puts in site-packages.
  static std::vector<std::string> Fetched(const ViewPlan& plan,
                                          const std::string& name) {
    std::vector<std::string> entries;
    for (const size_t unit : plan.Closure(plan.ForName(name))) {
      const std::vector<std::string>& own = plan.units()[unit].entries;
      entries.insert(entries.end(), own.begin(), own.end());
    }
    return entries;
  }

  Distribution Module(const std::string& name,
                      std::vector<std::string> requirements = {}) {
    Distribution wheel = Wheel(name, {{name + ".py", ""}});
    wheel.requirements = std::move(requirements);
    return wheel;
  }
};

TEST_F(ViewPlanTest, SharedTopLevelNamesJoinDistributionsInOneUnit) {
  const ViewPlan plan =
      Plan({Wheel("a", {{"x/a.py", ""}}), Wheel("b", {{"y/b.py", ""}}),
            Wheel("c", {{"x/c.py", ""}, {"y/c.py", ""}}), Module("d")});
  EXPECT_EQ(plan.ForName("x"), plan.ForName("y"));
  EXPECT_EQ(UnitOf(plan, "x").members.size(), 3U);
  EXPECT_THAT(Fetched(plan, "d"), ElementsAre("d.py", "d-1.dist-info"));
  EXPECT_THAT(plan.ForName("a"), IsEmpty());
}

TEST_F(ViewPlanTest, AnImportNeedsItsRequirementsThroughCycles) {
  const ViewPlan plan = Plan({Module("a", {"B", "absent"}), Module("b", {"c"}),
                              Module("c", {"b"}), Module("d")});
  EXPECT_THAT(Fetched(plan, "a"),
              UnorderedElementsAre("a.py", "b.py", "c.py", "a-1.dist-info",
                                   "b-1.dist-info", "c-1.dist-info"));
  std::vector<bool> present(plan.units().size(), true);
  present[plan.names().at("c-1.dist-info")] = false;
  const std::vector<bool> usable = plan.Usable(present);
  EXPECT_FALSE(usable[plan.names().at("a")]);
  EXPECT_TRUE(usable[plan.names().at("d")]);
}

TEST_F(ViewPlanTest, SourceNeedsTheDataBesideItAndMetadataNeedsNoCode) {
  Distribution data = Source("rates.csv", {{"rates.csv", ""}});
  data.kind = Distribution::Kind::kData;
  const ViewPlan plan = Plan({data, Source("app", {{"app.py", ""}}),
                              Module("a"), Wheel("hook", {{"hook.pth", ""}})});
  EXPECT_THAT(Fetched(plan, "app"), ElementsAre("app.py", "rates.csv"));
  EXPECT_EQ(plan.Closure(plan.ForMetadata("A")), plan.ForName("a-1.dist-info"));
  EXPECT_EQ(plan.ForProject("a-1.dist-info"), plan.ForName("a"));
  EXPECT_EQ(plan.ForStartup(), plan.ForName("hook.pth"));
}

TEST_F(ViewPlanTest, ReleasesWithTheSameProjectsShareALayer) {
  const ViewPlan first = Plan({Module("a"), Source("app", {{"app.py", "1"}})});
  const ViewPlan second = Plan({Module("a"), Source("app", {{"app.py", "2"}})});
  EXPECT_EQ(first.layer_name(), second.layer_name());
  EXPECT_EQ(UnitOf(first, "a").key, UnitOf(second, "a").key);
  EXPECT_NE(UnitOf(first, "app").key, UnitOf(second, "app").key);
  EXPECT_NE(Plan({Wheel("a", {{"a.py", "2"}})}).layer_name(),
            first.layer_name());
  EXPECT_NE(Plan({Module("a")}, /*magic=*/2).layer_name(), first.layer_name());
  EXPECT_NE(Plan({Module("a")}, 1, "staging").layer_name(), first.layer_name());
}

TEST_F(ViewPlanTest, WhatTouchesSourceStaysOutOfTheLayer) {
  const ViewPlan plan =
      Plan({Source("ns.own", {{"ns/own.py", ""}}),
            Wheel("a", {{"ns/a.py", ""}}), Module("b", {"a"}), Module("c")});
  EXPECT_FALSE(UnitOf(plan, "ns").in_layer);
  EXPECT_FALSE(UnitOf(plan, "b").in_layer);
  EXPECT_TRUE(UnitOf(plan, "c").in_layer);
}

class StagedTreeTest : public testing::Test, protected Corpus {
 protected:
  Placement Place(const std::string& name) {
    EXPECT_EQ(MakeDirectories(scratch_.path() / name), absl::OkStatus());
    return Placement::Staged(scratch_.path() / name);
  }

  absl::Status Fill(StagedTree& staged, const Node& tree) {
    if (staged.needs_bundle()) {
      std::optional<Node> base;
      if (staged.base()) base = staged.base()->root;
      absl::Status status = staged.Consume(Bundle(tree, base));
      if (!status.ok()) return status;
    }
    return staged.Finish();
  }

  absl::StatusOr<HeldTree> Stage(
      const Node& tree, const std::string& name,
      std::optional<HeldTree> base = {},
      StagedTree::Sharing sharing = StagedTree::Sharing::kNone) {
    const auto staged =
        StagedTree::ForFiles(tree, std::move(base), Place(name), sharing);
    const absl::Status status = Fill(*staged, tree);
    if (!status.ok()) return status;
    return HeldTree{tree, staged->OwnDirectories(), Place(name)};
  }

  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const Node old_ = Tree({{"a/run", "#!kept"}, {"b", "old"}});
  const Node new_ = Tree({{"a/run", "#!kept"}, {"b", "new"}, {"c", "-> b"}});
};

TEST_F(StagedTreeTest, CopiesWhatTheBaseHasAndWritesTheRest) {
  const HeldTree base = Stage(old_, "old").value();
  const fs::path site = Stage(new_, "new", base).value().placement.site;
  EXPECT_FALSE(fs::equivalent(site / "a/run", base.placement.site / "a/run"));
  EXPECT_EQ(ReadFile(site / "a/run").value(), "#!kept");
  EXPECT_EQ(ReadFile(site / "c").value(), "new");
  const auto mode = [&](const char* path) {
    return fs::status(site / path).permissions() & fs::perms{0700};
  };
  EXPECT_EQ(mode("a/run"), fs::perms{0700});
  EXPECT_EQ(mode("b"), fs::perms{0600});
}

TEST_F(StagedTreeTest, SharesOnlyTheFilesThatItIsToldTo) {
  const Node tree = Tree({{"libz.so.1", "z"}, {"a.sources", "a"}});
  const HeldTree base = Stage(tree, "old").value();
  const auto shared = [&](const std::string& name,
                          StagedTree::Sharing sharing) {
    const fs::path site =
        Stage(tree, name, base, sharing).value().placement.site;
    std::vector<std::string> names;
    for (const fs::path& file : EntriesOf(site)) {
      if (fs::equivalent(file, base.placement.site / file.filename())) {
        names.push_back(file.filename());
      }
    }
    return names;
  };
  EXPECT_THAT(shared("none", StagedTree::Sharing::kNone), IsEmpty());
  EXPECT_THAT(shared("some", StagedTree::Sharing::kLibraries),
              ElementsAre("libz.so.1"));
  EXPECT_THAT(shared("all", StagedTree::Sharing::kAll),
              ElementsAre("a.sources", "libz.so.1"));
}

TEST_F(StagedTreeTest, ADamagedBaseAbortsAndASecondTryIsRight) {
  const HeldTree base = Stage(old_, "old").value();
  const fs::path copy = base.placement.site / "a/run";
  for (const std::string damage :
       {"#!KEPT", "#!kept, and more", "#!", "gone"}) {
    ASSERT_OK(ReplaceFile(copy, damage));
    if (damage == "gone") fs::remove(copy);
    for (const Node& tree : {old_, new_}) {
      const std::string name = damage + tree.digest.ShortHex();
      EXPECT_TRUE(Fails(Stage(tree, name, base), Code::kAborted)) << damage;
      EXPECT_EQ(
          ReadFile(Stage(tree, name).value().placement.site / "a/run").value(),
          "#!kept");
    }
  }
}

TEST_F(StagedTreeTest, ABaseThatLostItsDirectoriesAborts) {
  HeldTree base = Stage(old_, "old").value();
  base.directories = {};
  EXPECT_TRUE(Fails(Stage(new_, "new", base), Code::kAborted));
  EXPECT_TRUE(Fails(Stage(old_, "same", base), Code::kAborted));
}

TEST_F(StagedTreeTest, APackIsItsFilesInListingOrderAndItsBaseIsChecked) {
  const CacheLayout layout(scratch_.path());
  ASSERT_OK(layout.CreateDirectories());
  const fs::path held = layout.bytecode() / old_.digest.Hex();
  const fs::path pack = layout.staging() / "pack";
  const HeldTree base{old_, directories};
  ASSERT_OK(Fill(*StagedTree::ForPack(old_, {}, held, layout), old_));
  ASSERT_OK(Fill(*StagedTree::ForPack(new_, base, pack, layout), new_));
  EXPECT_EQ(ReadFile(pack).value(), "new#!kept");

  ASSERT_OK(ReplaceFile(held, "old#!KEPT"));
  EXPECT_TRUE(Fails(Fill(*StagedTree::ForPack(new_, base, pack, layout), new_),
                    Code::kAborted));
  ASSERT_OK(Fill(*StagedTree::ForPack(new_, {}, pack, layout), new_));
  EXPECT_EQ(ReadFile(pack).value(), "new#!kept");
}

TEST(ModuleIndexTest, HasEachModulesSizeAndBytecodeUnlessASymlinkMayWin) {
  Corpus corpus;
  const auto list = [&](const Files& files) {
    return ListTree(corpus.Tree(files), corpus.directories).value();
  };
  const Listing first = list({{"a.so", "1"},
                              {"a.txt", ""},
                              {"c.py", ""},
                              {"q/__init__.py", "666666"}});
  const Listing second =
      list({{"b.py", "22"}, {"c", "-> p"}, {"p/d.py", "333"}});
  const Listing code = list({{"b.py", "4444"}, {"p/d.py", "55555"}});
  const Digest pack = Digest::Of("pack");
  const std::string index =
      EncodeModuleIndex({{&first, nullptr, Digest()}, {&second, &code, pack}});

  // The count; where each directory's rows start; then for each module its
  // size, pack, offset and length.
  std::array<uint64_t, 19> table;
  ASSERT_GT(index.size(), sizeof table);
  std::memcpy(table.data(), index.data(), sizeof table);
  EXPECT_THAT(table, ElementsAre(18, 2, 14, 1, 0, 0, 0, 6, 0, 0, 0, 2, 1, 0, 4,
                                 3, 1, 4, 5));
  std::string text = index.substr(sizeof table);
  std::ranges::replace(text, '\0', '|');
  EXPECT_EQ(text, Digest().Hex() + "/" + pack.Hex() +
                      "|/|/p/||a.so|q/__init__.py|b.py||d.py||");
}

}  // namespace
}  // namespace modcast
