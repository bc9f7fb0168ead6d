// The thread-safe parts of base/ and of a host, used from many threads at once.
// Each checks its results in any build, and gives ThreadSanitizer its work.

#include "base/threads.h"

#include <atomic>

#include "base/lru_cache.h"
#include "client/fetch/installer.h"
#include "client/publish/workspace.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

constexpr size_t kThreads = 8;

TEST(ThreadPoolTest, RunsEachTaskOnceBeforeItGoes) {
  std::vector<int> runs(2000);
  {
    ThreadPool pool(4);
    ASSERT_OK(ParallelFor(runs.size(), kThreads, [&](size_t i) {
      pool.Schedule([&runs, i] { ++runs[i]; });
      return absl::OkStatus();
    }));
  }
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(ThreadGroupTest, WaitsForThreadsThatThreadsStart) {
  std::vector<int> runs(50);
  const auto captured = std::make_shared<int>();
  ThreadGroup group;
  for (int& count : runs) {
    group.Start([&, captured] { group.Start([&, captured] { ++count; }); });
  }
  group.WaitForAll();
  EXPECT_THAT(runs, testing::Each(1));
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(LruCacheThreadsTest, GivesEachKeyItsOwnValueAndKeepsToItsCapacity) {
  constexpr size_t kKeys = 37;
  LruCache<size_t, const size_t> cache(10);
  ASSERT_OK(ParallelFor(20'000, kThreads, [&](size_t i) {
    const size_t key = i * i % kKeys;
    if (i % 7 == 0) cache.Erase(key);
    auto value = cache.Find(key);
    if (!value) value = cache.Insert(key, std::make_shared<const size_t>(key));
    return *value == key ? absl::OkStatus() : Invalid("wrong value for ", key);
  }));
  size_t kept = 0;
  for (size_t key = 0; key < kKeys; ++key) kept += cache.Find(key) != nullptr;
  EXPECT_THAT(kept, testing::AllOf(testing::Gt(0), testing::Le(10)));
}

TEST(WorkspaceThreadsTest, KeepsBlobsAndTreesApart) {
  const auto workspace = Workspace::Create().value();
  ASSERT_OK(ParallelFor(400, kThreads, [&](size_t i) -> absl::Status {
    const std::string bytes(i % 150, static_cast<char>(i % 150));
    ASSIGN_OR_RETURN(const Node file, workspace->AddBytes(bytes));
    ASSIGN_OR_RETURN(const Node root, workspace->AddTree({{"site/a", file}}));
    ASSIGN_OR_RETURN(const Listing listing, ListTree(root, *workspace));
    EXPECT_EQ(workspace->ReadBlob(listing[1].node.digest).value(), bytes);
    return absl::OkStatus();
  }));
}

// With no server, an installer has only the trees that the host holds.
class InstallerThreadsTest : public testing::Test, protected Corpus {
 protected:
  InstallerThreadsTest() {
    for (const std::string name : {"a", "b", "c", "d", "e", "f"}) {
      held_.push_back(Wheel(name, {{name + "/__init__.py", name}}));
    }
    const std::shared_ptr<View> view = Open(held_);
    for (const size_t unit : view->plan().All()) {
      StagedUnit staged(layout_, view, unit);
      for (size_t i = 0; i < staged.tree_count(); ++i) {
        StagedTree& tree = *staged.Begin(i, /*reuse=*/false).value();
        EXPECT_EQ(tree.Consume(Bundle(staged.tree(i))), absl::OkStatus());
        EXPECT_EQ(tree.Finish(), absl::OkStatus());
      }
      EXPECT_EQ(staged.Commit(), absl::OkStatus());
    }
  }

  std::shared_ptr<View> Open(std::vector<Distribution> distributions) {
    return View::Open(layout_, ReleaseOf(std::move(distributions)),
                      {{Cpython("312"), {1}},
                       "prod",
                       "/usr/bin/python3",
                       layout_.spare_state()})
        .value();
  }

  absl::Status Install(const std::shared_ptr<View>& view,
                       const std::string& name, bool background) {
    ASSIGN_OR_RETURN(
        const Installer::Pending pending,
        installer_.Start({view, view->plan().ForName(name),
                          absl::UnavailableError("offline"), background}));
    return installer_.Wait(pending, [](uint64_t, uint64_t) {}).status();
  }

  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const CacheLayout layout_{scratch_.path()};
  std::vector<Distribution> held_;
  Installer installer_{layout_};
};

TEST_F(InstallerThreadsTest, ViewsThatShareALayerGetWholeFilesOrTheRefusal) {
  std::vector<Distribution> wanted = held_;
  wanted.push_back(Wheel("new", {{"new/__init__.py", "not held"}}));
  const std::shared_ptr<View> first = Open(wanted);
  wanted.push_back(Source("app", {{"app.py", ""}}));
  const std::array views = {first, Open(wanted)};
  ASSERT_OK(ParallelFor(7 * kThreads, kThreads, [&](size_t i) {
    const std::string& name = wanted[i / kThreads].name;
    const std::shared_ptr<View>& view = views[i % 2];
    const absl::Status status = Install(view, name, i % 3 == 0);
    const auto text = ReadFile(view->placement().site / name / "__init__.py");
    if (name == "new") {
      EXPECT_TRUE(Fails(status, Code::kUnavailable, "offline"));
      EXPECT_TRUE(Fails(text, Code::kNotFound));
    } else {
      EXPECT_EQ(status, absl::OkStatus());
      EXPECT_EQ(text.value_or(""), name);
    }
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace modcast
