#include "base/file.h"
#include "base/lru_cache.h"
#include "base/text.h"
#include "base/threads.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

class LruCacheTest : public testing::Test {
 protected:
  int Insert(char key, int value, size_t cost) {
    return *cache_.Insert(key, std::make_shared<int>(value), cost);
  }

  std::string Keys() {
    std::string keys = "abcd";
    std::erase_if(keys, [&](char key) { return !cache_.Find(key); });
    return keys;
  }

  LruCache<char, int> cache_{10};
};

TEST_F(LruCacheTest, EvictsTheLeastRecentlyUsedUntilTheCostFits) {
  for (const char key : {'a', 'b', 'c'}) Insert(key, 0, 3);
  cache_.Find('a');
  Insert('d', 0, 7);
  EXPECT_EQ(Keys(), "ad");
}

TEST_F(LruCacheTest, KeepsTheFirstValueUntilItIsErased) {
  Insert('a', 1, 5);
  Insert('b', 1, 5);
  EXPECT_EQ(Insert('b', 2, 5), 1);
  cache_.Erase('b');
  EXPECT_EQ(Insert('b', 3, 5), 3);
  EXPECT_EQ(Keys(), "ab");
}

TEST_F(LruCacheTest, KeepsTheNewestEvenIfItIsTooLarge) {
  Insert('a', 0, 1);
  Insert('b', 0, 11);
  EXPECT_EQ(Keys(), "b");
}

TEST(TextTest, PrintableEscapesControlsAndWhatIsNotUtf8) {
  EXPECT_EQ(Printable("é\x1b[K\n\xc2\x9b"), "é\\x1b[K\\x0a\\x9b");
  EXPECT_EQ(Printable("a\xe2\x80\xae"
                      "z"),
            "a\\u202ez");
  EXPECT_EQ(Printable("a\xc2"), "a\\xc2");
  EXPECT_EQ(Printable("\xed\xb2\x80"), "\\xed\\xb2\\x80");
}

TEST(TextTest, SizesHaveAtMostThreeDigitsBeforeThePoint) {
  EXPECT_EQ(FormatBytes(999), "999 B");
  EXPECT_EQ(FormatBytes(1000), "1.0 kB");
  EXPECT_EQ(FormatBytes(999'949), "999.9 kB");
  EXPECT_EQ(FormatBytes(999'999), "1.0 MB");
  EXPECT_EQ(FormatBytes(UINT64_MAX), "18.4 EB");
}

TEST(ReplaceFileTest, SyncsAFileInTheWorkingDirectory) {
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const fs::path before = fs::current_path();
  fs::current_path(scratch.path());
  const absl::Status status = ReplaceFile("a", "new", {.sync = true});
  fs::current_path(before);
  ASSERT_OK(status);
  EXPECT_EQ(ReadFile(scratch.path() / "a").value(), "new");
}

TEST(ReplaceFileTest, LeavesNothingBehindWhenItFails) {
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const fs::path taken = scratch.path() / "a";
  ASSERT_OK(MakeDirectories(taken));
  EXPECT_TRUE(Fails(ReplaceFile(taken, ""), Code::kInternal, taken.string()));
  EXPECT_EQ(ListDirectory(scratch.path()).value().size(), 1U);
}

TEST(ParallelForTest, GivesTheFirstFailureAndRunsAllBeforeItOnce) {
  std::vector<int> runs(1000);
  const absl::Status status = ParallelFor(runs.size(), 4, [&](size_t i) {
    ++runs[i];
    return i < 500 ? absl::OkStatus() : absl::AbortedError(std::to_string(i));
  });
  EXPECT_EQ(status, absl::AbortedError("500"));
  EXPECT_EQ(runs.back(), 0);
  runs.resize(501);
  EXPECT_THAT(runs, testing::Each(1));
}

}  // namespace
}  // namespace modcast
