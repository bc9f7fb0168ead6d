// The server's storage, on real SQLite and real files.

#include "server/store/store.h"

#include "base/compression.h"
#include "base/file.h"
#include "base/threads.h"
#include "release/limits.h"
#include "release/module_lookup.h"
#include "server/bundles/segment_cache.h"
#include "server/store/schema.h"
#include "server/store/sqlite_database.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

using Strings = std::vector<std::string>;

// The first column of each row.
Strings Select(sql::Database& database, const std::string& query) {
  Strings values;
  const auto keep = [&](const sql::Row& row) {
    values.push_back(row.String(0));
    return absl::OkStatus();
  };
  EXPECT_EQ(database.Read([&](sql::Transaction& txn) {
    return txn.Query(query, {}, keep);
  }),
            absl::OkStatus());
  return values;
}

class StoreTest : public testing::Test, protected Corpus {
 protected:
  void SetUp() override {
    Reopen();
    ASSERT_OK(store_->tokens().Create({.name = "admin", .role = "admin"},
                                      "secret", {}));
  }

  void Reopen() {
    store_.reset();
    auto database = sql::OpenSqlite(scratch_.path() / "db").value();
    database_ = database.get();
    store_ = Store::Open(std::move(database)).value();
  }

  absl::Status Upload(const std::string& bytes) {
    return store_->blobs().Add({{Digest::Of(bytes), Compress(bytes, 1)}},
                               admin_);
  }

  // Uploads a release as a publisher does, less the blob `withheld`.
  Digest UploadRelease(std::vector<Distribution> distributions,
                       const std::string& withheld = "") {
    const ReleasePtr release = ReleaseOf(std::move(distributions));
    blobs[release->id()] = release->manifest();
    for (const auto& [digest, directory] : directories.all()) {
      if (!directory->entries().empty()) blobs[digest] = directory->Encode();
    }
    blobs.erase(Digest::Of(withheld));
    for (const auto& [digest, bytes] : std::exchange(blobs, {})) {
      EXPECT_EQ(Upload(bytes), absl::OkStatus());
    }
    return release->id();
  }

  Digest UploadVersion(const std::string& text) {
    return UploadRelease({Source("a", {{"a.py", text}})});
  }

  absl::Status Commit(int64_t generation, const ChannelState& state,
                      const std::string& identity = "admin") {
    return store_->channels().Commit({.move = {prod_, generation, state},
                                      .action = "publish",
                                      .identity = identity},
                                     {.peer = "peer"});
  }

  absl::StatusOr<Digest> Resolve(const std::string& ref,
                                 const std::string& host = "") {
    const auto found = store_->Resolve(Ref::Parse(ref).value(), host);
    if (!found.ok()) return found.status();
    return found->release->id();
  }

  // The size of each table that a move writes to, and the chain's end.
  Strings Snapshot() {
    Strings state = Select(*database_, "SELECT sequence FROM audit_head");
    for (const std::string table :
         {"moves", "releases", "trees", "blob_links", "audit_log"}) {
      state.push_back(
          Select(*database_, "SELECT count(*) FROM " + table).at(0));
    }
    return state;
  }

  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const Identity admin_{"admin", "admin"};
  const ChannelName prod_ = ChannelName::Parse("prod").value();
  sql::Database* database_ = nullptr;
  std::unique_ptr<Store> store_;
};

TEST_F(StoreTest, AnUploadWithOneWrongBlobStoresNone) {
  const Digest a = Digest::Of("a");
  const Digest b = Digest::Of("b");
  const std::string frame = Compress("a", 1);
  Blobs& stored = store_->blobs();
  EXPECT_TRUE(IsInvalid(stored.Add({{a, frame}, {b, frame}}, admin_), b.Hex()));
  EXPECT_TRUE(IsInvalid(stored.Add({{a, "not zstd"}}, admin_), "zstd"));
  EXPECT_TRUE(IsInvalid(Upload(std::string(kChunkSize + 1, 'x')), "limit"));
  EXPECT_THAT(stored.FindMissing({a, b}, admin_).value(), ElementsAre(a, b));
  ASSERT_OK(Upload("a"));
  ASSERT_OK(Upload("a"));
  EXPECT_THAT(stored.FindMissing({a, b}, admin_).value(), ElementsAre(b));
}

TEST_F(StoreTest, ALargeBlobIsWholeChunksAndReadsAcrossThem) {
  const std::string head = std::string(kChunkSize - 2, '.') + "ab";
  const Digest whole = Digest::Of(head + "cde");
  const std::vector chunks = {Digest::Of(head), Digest::Of("cde")};
  Blobs& stored = store_->blobs();
  ASSERT_OK(Upload(head));
  EXPECT_TRUE(Fails(stored.Add({{whole, "", chunks}}, admin_),
                    Code::kFailedPrecondition, chunks[1].Hex()));
  ASSERT_OK(Upload("cde"));
  EXPECT_TRUE(IsInvalid(
      stored.Add({{Digest::Of("cde" + head), "", {chunks[1], chunks[0]}}},
                 admin_),
      "short chunk"));
  ASSERT_OK(stored.Add({{whole, "", chunks}}, admin_));
  std::string out = ">";
  ASSERT_OK(stored.Read(whole, kChunkSize - 2, 4, out));
  EXPECT_EQ(out, ">abcd");
  EXPECT_TRUE(Fails(stored.Read(whole, kChunkSize, 4, out), Code::kDataLoss));
}

TEST_F(StoreTest, RefsNameWhatWasCommittedAfterARestart) {
  const Digest first = UploadVersion("1");
  const Digest second = UploadVersion("2");
  EXPECT_TRUE(Fails(Resolve(first.Hex()), Code::kNotFound));
  ASSERT_OK(Commit(1, {first}));
  ASSERT_OK(Commit(2, {first, ChannelState::Canary{second, 10}}));
  Reopen();
  EXPECT_EQ(Resolve("prod", "web-1").value(), first);
  EXPECT_EQ(Resolve("prod", "web-2").value(), second);
  EXPECT_EQ(Resolve("prod@1", "web-2").value(), first);
  EXPECT_EQ(Resolve(second.ShortHex()).value(), second);
  EXPECT_TRUE(Fails(Resolve("prod@3"), Code::kNotFound, "the last is prod@2"));
  EXPECT_TRUE(Fails(Resolve("dev"), Code::kNotFound, "no channel 'dev'"));
}

TEST_F(StoreTest, OnlyTheNextMoveIsMadeAndARepeatIsHarmless) {
  const Digest first = UploadVersion("1");
  const Digest second = UploadVersion("2");
  ASSERT_OK(Commit(1, {first}));
  const Strings before = Snapshot();
  EXPECT_TRUE(Fails(Commit(1, {second}), Code::kAborted, "is at move 1"));
  EXPECT_TRUE(Fails(Commit(3, {second}), Code::kAborted));
  EXPECT_TRUE(Fails(Commit(1, {first}, "other"), Code::kAborted));
  ASSERT_OK(Commit(1, {first}));
  EXPECT_EQ(Snapshot(), before);
}

TEST_F(StoreTest, OneOfSeveralRacingMovesWins) {
  std::vector<Digest> ids;
  for (const char* text : {"1", "2", "3", "4"})
    ids.push_back(UploadVersion(text));
  std::vector<Code> codes(ids.size());
  ASSERT_OK(ParallelFor(ids.size(), ids.size(), [&](size_t i) {
    codes[i] = Commit(1, {ids[i]}).code();
    return absl::OkStatus();
  }));
  const Digest winner = Resolve("prod").value();
  for (size_t i = 0; i < ids.size(); ++i) {
    EXPECT_EQ(codes[i], ids[i] == winner ? Code::kOk : Code::kAborted);
  }
}

TEST_F(StoreTest, ABadReleaseChangesNothing) {
  const Strings before = Snapshot();
  const Digest partial =
      UploadRelease({Source("a", {{"a/b/c.py", "late"}})}, /*withheld=*/"late");
  EXPECT_TRUE(Fails(Commit(1, {partial}), Code::kFailedPrecondition,
                    Digest::Of("late").Hex()));
  const auto commit = [&](std::vector<Distribution> distributions) {
    return Commit(1, {UploadRelease(std::move(distributions))});
  };
  EXPECT_TRUE(IsInvalid(commit({Source("a", {{"a", "-> .."}})}), "outside"));
  EXPECT_TRUE(
      IsInvalid(commit({Source("a", {{"x", "1"}}), Source("b", {{"x", "2"}})}),
                "different"));
  Node file = Leaf("1");
  file.size = 2;
  const Node tree = BuildTree({{"site/a", file}}, directories).value();
  EXPECT_TRUE(IsInvalid(
      commit({{.name = "a", .files = tree, .entries = {"a"}}}), "wrong size"));
  EXPECT_EQ(Snapshot(), before);

  ASSERT_OK(Upload("late"));
  ASSERT_OK(Commit(1, {partial}));
}

TEST_F(StoreTest, AMoveExtendsTheAuditChain) {
  const Move move{prod_, 1, {UploadVersion("1")}};
  const AuditPosition before = store_->audit_log().Extent().value().head;
  ASSERT_OK(Commit(1, move.state));
  const StoredRecord newest =
      store_->audit_log().Read({.newest_first = true}, 1).value().at(0);
  EXPECT_EQ(newest.record.ref, "prod@1");
  EXPECT_EQ(newest.record.release, move.state.release);
  EXPECT_EQ(newest.hash, newest.record.HashAfter(before.hash));
  EXPECT_EQ(store_->audit_log().Extent().value().head,
            (AuditPosition{before.sequence + 1, newest.hash}));
}

TEST_F(StoreTest, AnEmptyDirectoryIsANamespaceThoughItIsNeverUploaded) {
  const Digest id = UploadRelease({Source("a", {{"a/empty", "/"}})});
  ASSERT_OK(Commit(1, {id}));
  Releases& releases = store_->releases();
  const Selection selection(releases.Get(id).value(), Cpython("312"));
  EXPECT_EQ(FindModule(selection, releases, "a.empty").value().directory,
            "a/empty");
  EXPECT_TRUE(
      Fails(FindModule(selection, releases, "a.empty.b"), Code::kNotFound));
}

TEST(MigrateTest, RunsEachScriptOnceAndAllOrNone) {
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const auto database = sql::OpenSqlite(scratch.path() / "db").value();
  const char* create = "CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('a')";
  const char* insert = "INSERT INTO t VALUES ('b')";
  ASSERT_OK(Migrate(*database, {create}));
  EXPECT_TRUE(
      Fails(Migrate(*database, {create, insert, "NOT SQL"}), Code::kInternal));
  EXPECT_THAT(Select(*database, "SELECT x FROM t"), ElementsAre("a"));
  ASSERT_OK(Migrate(*database, {create, insert}));
  ASSERT_OK(Migrate(*database, {create, insert}));
  EXPECT_TRUE(Fails(Migrate(*database, {create}), Code::kFailedPrecondition,
                    "upgrade modcast-server"));
  EXPECT_THAT(Select(*database, "SELECT x FROM t"), ElementsAre("a", "b"));
}

TEST(SegmentCacheTest, EvictsTheLeastRecentlyUsedFromDisk) {
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const std::string frame = Compress("segment", 1);
  const auto cache =
      SegmentCache::Open(scratch.path(), 2 * frame.size()).value();
  for (const char* name : {"a", "b", "b"})
    ASSERT_OK(cache->Insert(name, frame));
  EXPECT_EQ(cache->Find("a"), frame);
  ASSERT_OK(cache->Insert("c", frame));
  EXPECT_EQ(cache->Find("a"), frame);
  EXPECT_EQ(cache->Find("b"), std::nullopt);
  EXPECT_FALSE(Exists(scratch.path() / "b"));
}

TEST(SegmentCacheTest, ChecksWhatAnEarlierRunLeft) {
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const std::string frame = Compress("segment", 1);
  std::string altered = frame;
  altered[frame.find("segment")] = 'S';
  const Files damaged = {
      {"altered", altered}, {"cut", frame.substr(0, 9)}, {"empty", ""}};
  ASSERT_OK(ReplaceFile(scratch.path() / "good", frame));
  for (const auto& [name, bytes] : damaged) {
    ASSERT_OK(ReplaceFile(scratch.path() / name, bytes));
  }
  const auto cache = SegmentCache::Open(scratch.path(), 1000).value();
  EXPECT_EQ(cache->Find("good"), frame);
  for (const auto& [name, bytes] : damaged) {
    EXPECT_EQ(cache->Find(name), std::nullopt) << name;
    ASSERT_OK(cache->Insert(name, frame));
    EXPECT_EQ(cache->Find(name), frame) << name;
  }
}

}  // namespace
}  // namespace modcast
