// Properties of trees and bundles, on seeded random input.

#include <algorithm>
#include <random>

#include "release/difference.h"
#include "release/tree_walk.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

// Adds, replaces and removes a few paths. The names sort on both sides of '/'.
Files Mutated(Files files, std::mt19937& random) {
  const std::vector<std::string> names = {"a", "a.b", "a0", "é"};
  const std::vector<std::string> contents = {
      "", "x", "y", "#!", "-> a", "/", std::string(200, 'z')};
  for (size_t n = random() % 12; n > 0; --n) {
    std::string path;
    for (size_t depth = 1 + random() % 4; depth > 0; --depth) {
      files.erase(path);
      path = JoinPath(path, names[random() % names.size()]);
    }
    std::erase_if(files, [&](const auto& item) {
      return (item.first + "/").starts_with(path + "/");
    });
    if (random() % 5 > 0) files[path] = contents[random() % contents.size()];
  }
  return files;
}

// Keeps the files that it is given.
class MemorySink : public TreeSink {
 public:
  absl::Status Begin(const Listing& listing) override {
    listing_ = &listing;
    return absl::OkStatus();
  }
  absl::Status Write(size_t index, uint64_t offset,
                     absl::string_view bytes) override {
    std::string& content =
        files[std::string(DisplayPath((*listing_)[index].path))];
    EXPECT_EQ(offset, content.size());
    content.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  }

  Files files;

 private:
  const Listing* listing_ = nullptr;
};

// What a reader with no base makes of `bundle`.
absl::StatusOr<Files> Unpack(const Node& tree, const std::string& bundle) {
  DirectorySet directories;
  MemorySink sink;
  BundleReader reader(tree, directories, sink);
  absl::Status status = reader.Consume(bundle);
  if (status.ok()) status = reader.FinishWhole();
  if (!status.ok()) return status;
  return sink.files;
}

class RandomTreesTest : public testing::TestWithParam<int> {
 protected:
  // The files and symlinks of `files`, by their path in the tree.
  PathMap Leaves(const Files& files) {
    PathMap leaves;
    for (const auto& [path, content] : files) {
      if (content != "/") leaves["site/" + path] = corpus_.Leaf(content);
    }
    return leaves;
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  Corpus corpus_;
  const Files before_ = Mutated(Mutated({{"kept", "k"}}, random_), random_);
  const Files after_ = Mutated(before_, random_);
  const Node base_ = corpus_.Tree(before_);
  const Node tree_ = corpus_.Tree(after_);
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomTreesTest, testing::Range(0, 100));

TEST_P(RandomTreesTest, AListingHasWhatWasBuiltWithParentsFirst) {
  PathMap all;
  uint64_t size = 0;
  const Listing listing = ListTree(tree_, corpus_.directories).value();
  for (const auto& [path, node] : listing) {
    EXPECT_TRUE(path == kSiteRoot ||
                all.contains(path.substr(0, path.rfind('/'))));
    all[path] = node;
    if (node.is_file()) size += node.size;
  }
  EXPECT_EQ(tree_.count, listing.size());
  EXPECT_EQ(tree_.size, size);
  EXPECT_EQ(BuildTree(all, corpus_.directories).value(), tree_);
  std::erase_if(all,
                [](const auto& item) { return item.second.is_directory(); });
  EXPECT_EQ(all, Leaves(after_));
}

TEST_P(RandomTreesTest, TheDifferenceTurnsOneTreeIntoTheOther) {
  PathMap leaves = Leaves(before_);
  const auto changes = CompareTrees(base_, tree_, corpus_.directories).value();
  EXPECT_TRUE(std::ranges::is_sorted(changes, {}, &FileChange::path));
  for (const auto& [path, before, after] : changes) {
    EXPECT_NE(before, after) << path;
    const auto old = leaves.extract(path);
    EXPECT_EQ(before, old ? std::optional(old.mapped()) : std::nullopt) << path;
    if (after) leaves[path] = *after;
  }
  EXPECT_EQ(leaves, Leaves(after_));
}

TEST_P(RandomTreesTest, ABundleInAnyPiecesBringsJustWhatTheBaseLacks) {
  Corpus host;
  host.Tree(before_);
  MemorySink sink;
  BundleReader reader(tree_, host.directories, sink);
  const std::string bundle = corpus_.Bundle(tree_, base_);
  for (absl::string_view rest = bundle; !rest.empty();) {
    const absl::string_view piece = rest.substr(0, random_() % 40);
    ASSERT_TRUE(Fails(reader.Finish(), Code::kDataLoss, "ends early"));
    ASSERT_OK(reader.Consume(piece));
    rest.remove_prefix(piece.size());
  }
  ASSERT_OK(reader.Finish());

  Files lacking = after_;
  std::erase_if(lacking, [&](const auto& item) {
    return !host.Leaf(item.second).is_file() ||
           std::ranges::count(before_, item) > 0;
  });
  EXPECT_EQ(sink.files, lacking);
  PathMap rebuilt;
  for (const auto& [path, node] : reader.listing()) rebuilt[path] = node;
  EXPECT_EQ(BuildTree(rebuilt, host.directories).value(), tree_);
}

TEST_P(RandomTreesTest, ABundleWithAnyByteFlippedIsRefused) {
  const std::string bundle = corpus_.Bundle(tree_);
  ASSERT_OK(Unpack(tree_, bundle));
  for (size_t i = 0; i < bundle.size(); ++i) {
    std::string damaged = bundle;
    damaged[i] ^= 1 << random_() % 8;
    ASSERT_TRUE(Fails(Unpack(tree_, damaged), Code::kDataLoss)) << i;
  }
  EXPECT_TRUE(Fails(Unpack(tree_, bundle + "x"), Code::kDataLoss, "follow"));
}

TEST(BundleTest, FilesMayEndAtOrCrossASegmentsEnd) {
  Corpus corpus;
  const auto files = [](size_t size) {
    return Files{{"a", std::string(size, 'a')}, {"b", ""}, {"c", "c"}};
  };
  const size_t near = kSegmentSize - 1000;
  const size_t room =
      kSegmentSize - corpus.Bundle(corpus.Tree(files(near))).size();
  for (const size_t size : {near + room - 1, near + room, near + room + 1,
                            near + room + 2, 2 * kSegmentSize}) {
    const Node tree = corpus.Tree(files(size));
    EXPECT_TRUE(Unpack(tree, corpus.Bundle(tree)).value() == files(size))
        << size;
  }
}

TEST(BundleTest, AReaderWithNoBaseRefusesOneThatLeavesFilesOut) {
  Corpus corpus;
  const Node tree = corpus.Tree({{"a", "1"}, {"b", "2"}});
  const std::string partial = corpus.Bundle(tree, corpus.Tree({{"a", "1"}}));
  EXPECT_TRUE(
      Fails(Unpack(tree, partial), Code::kDataLoss, "leaves files out"));
}

TEST(TreeTest, RefusesWhatCannotBeLaidOutSafely) {
  Corpus corpus;
  const Node file = corpus.Leaf("x");
  const auto list = [&](const PathMap& nodes) {
    const absl::StatusOr<Node> root = BuildTree(nodes, corpus.directories);
    return root.ok() ? ListTree(*root, corpus.directories).status()
                     : root.status();
  };
  EXPECT_TRUE(IsInvalid(list({{"site/../a", file}}), "not allowed"));
  EXPECT_TRUE(IsInvalid(list({{"other/a", file}}), "root may not hold"));
  EXPECT_TRUE(IsInvalid(list({{"site", file}}), "root may not hold"));
  EXPECT_TRUE(IsInvalid(list({{"site/a", Node::Symlink("..")}}), "outside"));
  EXPECT_TRUE(IsInvalid(
      list({{"site/a", file}, {"site/a.b", file}, {"site/a/b", file}}),
      "both"));
  Node understated = corpus.Tree({{"a", "x"}});
  understated.size = 0;
  EXPECT_TRUE(IsInvalid(list({{"site", understated}}), "its parent says"));
}

}  // namespace
}  // namespace modcast
