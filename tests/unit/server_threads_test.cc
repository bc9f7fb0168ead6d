// The server's thread-safe parts, used from many threads at once. Each test
// checks its results in any build, and gives ThreadSanitizer its work.

#include <atomic>

#include "base/threads.h"
#include "server/store/collector.h"
#include "tests/unit/sample_store.h"
#include "tests/unit/test_database.h"

namespace modcast {
namespace {

constexpr size_t kThreads = 8;

class ServerThreadsTest : public testing::Test {
 protected:
  static Files Version(int64_t generation) {
    return {{"a/same.py", "same"}, {"a/v.py", absl::StrCat(generation % 3)}};
  }

  // Fails only if the release has been collected, and never gives wrong bytes.
  absl::Status DownloadNewest() {
    ASSIGN_OR_RETURN(const Resolution newest,
                     server_.store->Resolve(*Ref::Parse("prod"), "host"));
    ASSIGN_OR_RETURN(
        const FramePtr frame,
        server_.bundles.Segment({newest.release->distributions()[0].files}, 0));
    Corpus corpus;
    EXPECT_EQ(
        Decompress(*frame, kSegmentSize).value(),
        corpus.Bundle(corpus.Tree(Version(newest.move->move.generation))));
    return absl::OkStatus();
  }

  const TestDatabase database_;
  SampleStore server_{database_.Open()};
};

TEST_F(ServerThreadsTest, PublishingAndDownloadingGoOnBesideTheCollector) {
  ASSERT_OK(server_.Publish(1, Version(1)));
  server_.bundles.Prepare(
      server_.store->Resolve(*Ref::Parse("prod"), "").value().release);
  std::atomic<bool> done = false;
  ThreadGroup others;
  others.Start([&] {
    while (!done) {
      ASSERT_OK(Collect(server_.store->database(), {.keep_moves = 1}, {}));
    }
  });
  for (int i = 0; i < 2; ++i) {
    others.Start([&] {
      while (!done) DownloadNewest().IgnoreError();
    });
  }
  for (int64_t generation = 2; generation <= 12; ++generation) {
    EXPECT_EQ(server_.Publish(generation, Version(generation)),
              absl::OkStatus());
    EXPECT_EQ(DownloadNewest(), absl::OkStatus());
  }
  done = true;
}

TEST_F(ServerThreadsTest, RecordsFromManyThreadsMakeOneChain) {
  constexpr size_t kRecords = 100;
  AuditLog& log = server_.store->audit_log();
  std::atomic<int> writes = 0;
  server_.audit_writer.SetListener([&] { ++writes; });
  ASSERT_OK(ParallelFor(kRecords, kThreads, [&](size_t i) {
    server_.audit_writer.AddRefusal({.peer = "peer"});
    NewRecord entry{{.kind = "fetch", .detail = absl::StrCat(i)}};
    entry.SetModules(ModuleSet({absl::StrCat("m", i % 5)}));
    const Digest set = *entry.record.modules;
    RETURN_IF_ERROR(server_.audit_writer.Add(std::move(entry)).get());
    return log.Set(set).status();
  }));
  server_.audit_writer.SetListener(nullptr);
  EXPECT_GT(writes, 0);

  const AuditExtent extent = log.Extent().value();
  AuditVerifier verifier(extent.start, extent.head, std::nullopt);
  std::multiset<std::string> details;
  const std::vector<StoredRecord> records = log.Read({}, 1000).value();
  for (const StoredRecord& stored : records) {
    ASSERT_OK(verifier.Add(stored.record, stored.hash));
    if (stored.record.kind == "fetch") details.insert(stored.record.detail);
  }
  ASSERT_OK(verifier.Finish());
  for (size_t i = 0; i < kRecords; ++i) {
    EXPECT_EQ(details.count(absl::StrCat(i)), 1U) << i;
  }
}

TEST_F(ServerThreadsTest, ASegmentThatIsBeingEvictedIsRightOrAbsent) {
  SegmentCache& cache = *server_.segments;
  std::atomic<int> hits = 0;
  ASSERT_OK(ParallelFor(2000, kThreads, [&](size_t i) {
    const std::string name = absl::StrCat(i / 2 % 101);
    const std::string frame = Compress(name, 1);
    const FramePtr found = cache.Find(name);
    if (!found) return cache.Insert(name, frame);
    ++hits;
    return *found == frame ? absl::OkStatus() : Invalid("wrong bytes");
  }));
  EXPECT_GT(hits, 0);
}

}  // namespace
}  // namespace modcast
