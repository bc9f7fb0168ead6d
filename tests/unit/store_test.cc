// The server's storage, on real files and a real database: SQLite, or the
// PostgreSQL whose URL is in $MODCAST_TEST_DATABASE.

#include "server/store/store.h"

#include "absl/synchronization/notification.h"
#include "base/compression.h"
#include "base/file.h"
#include "base/threads.h"
#include "release/limits.h"
#include "release/lookup.h"
#include "server/bundles/segment_cache.h"
#include "server/store/collector.h"
#include "server/store/schema.h"
#include "tests/unit/fixtures.h"
#include "tests/unit/test_database.h"

namespace modcast {
namespace {

class StoreTest : public testing::Test, protected Corpus {
 protected:
  void SetUp() override {
    Reopen();
    ASSERT_OK(store_->tokens().Create({.name = "admin", .role = "admin"},
                                      "secret", {}));
  }

  void Reopen() {
    store_.reset();
    auto database = place_.Open();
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
                                     {{.peer = "peer"}});
  }

  absl::StatusOr<Digest> Resolve(const std::string& ref,
                                 const std::string& host = "") {
    const auto found = store_->Resolve(Ref::Parse(ref).value(), host);
    if (!found.ok()) return found.status();
    return found->release->id();
  }

  // As Commit() does once it has checked the release.
  absl::Status Create(const CheckedRelease& checked) {
    return database_->Write([&](sql::Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(Releases::CreateTrees(txn, checked, admin_.name));
      return Releases::Create(txn, checked);
    });
  }

  // Leaves only what the channel points at.
  absl::Status CollectAll() {
    RETURN_IF_ERROR(database_->Write([](sql::Transaction& txn) {
      return txn.Execute("UPDATE leases SET expires_at = 0", {});
    }));
    return Collect(*database_, {.keep_moves = 1}, {}).status();
  }

  // The size of each table that a move writes to, and the chain's end.
  Strings Snapshot() {
    Strings state =
        Select(*database_, "SELECT CAST(sequence AS TEXT) FROM audit_head");
    for (const std::string table :
         {"moves", "releases", "trees", "blob_links", "audit_log"}) {
      state.push_back(
          Select(*database_, "SELECT CAST(count(*) AS TEXT) FROM " + table)
              .at(0));
    }
    return state;
  }

  const TestDatabase place_;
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

TEST_F(StoreTest, RangesOfManyBlobsAreReadInOrderOrNotAtAll) {
  for (const char* bytes : {"one", "two", ""}) ASSERT_OK(Upload(bytes));
  const Digest one = Digest::Of("one");
  const Digest absent = Digest::Of("absent");
  std::string out;
  ASSERT_OK(store_->blobs().Read(
      {{Digest::Of("two"), 1, 2}, {Digest::Of(""), 0, 0}, {one, 0, 3}}, out));
  EXPECT_EQ(out, "woone");
  for (const auto& [first, second] : {std::pair(one, absent), {absent, one}}) {
    EXPECT_TRUE(
        Fails(store_->blobs().Read({{first, 0, 1}, {second, 0, 1}}, out),
              Code::kFailedPrecondition, absent.Hex()));
  }
}

TEST_F(StoreTest, NoReleaseIsCreatedFromWhatWasCollectedSinceItsCheck) {
  const Files old = {{"a/deep/x.py", "x"}};
  const Files similar = {{"a/deep/x.py", "x"}, {"a/y.py", "y"}};
  const std::vector<std::vector<Distribution>> candidates = {
      {Source("a", old)},                                // The release exists.
      {Source("a", old), Source("b", {{"b.py", "b"}})},  // A tree does.
      {Source("a", similar)}};                           // A directory does.
  const Corpus everything = *this;
  const auto upload = [&](const std::vector<Distribution>& distributions) {
    blobs = everything.blobs;
    return UploadRelease(distributions);
  };
  int64_t generation = 0;
  for (const auto& candidate : candidates) {
    for (const bool uploaded_again : {false, true}) {
      ASSERT_OK(Commit(++generation, {upload(candidates[0])}));
      ASSERT_OK(Commit(++generation, {UploadVersion("other")}));
      const auto checked = store_->releases().Check(upload(candidate));
      ASSERT_OK(checked);
      ASSERT_OK(CollectAll());
      if (uploaded_again) upload(candidate);
      EXPECT_TRUE(Fails(Create(*checked), Code::kAborted)) << generation;
    }
  }
}

TEST_F(StoreTest, TheLogTellsWhichStreamsToWake) {
  AuditLog& log = store_->audit_log();
  const int64_t start = log.Extent().value().head.sequence;
  ASSERT_OK(Commit(1, {UploadVersion("1")}));
  const News moved = log.NewsSince(start).value();
  EXPECT_THAT(moved.moved_channels, ElementsAre("prod"));
  EXPECT_FALSE(moved.concerns_all);
  EXPECT_THAT(log.NewsSince(moved.head).value().moved_channels, IsEmpty());
  EXPECT_TRUE(log.NewsSince(moved.head + 1).value().concerns_all);
  ASSERT_OK(store_->tokens().Revoke("admin", {}));
  EXPECT_TRUE(log.NewsSince(moved.head).value().concerns_all);
}

TEST_F(StoreTest, ACallerSharesOnlyAReadThatBeganAfterItAsked) {
  Tokens& tokens = store_->tokens();
  const AskedAt early;
  ASSERT_OK(tokens.Authenticate("secret"));
  ASSERT_OK(tokens.Revoke("admin", {}));
  const AskedAt late;
  ASSERT_OK(tokens.Authenticate("secret", early));
  EXPECT_TRUE(
      Fails(tokens.Authenticate("secret", late), Code::kUnauthenticated));
}

TEST_F(StoreTest, ATokenChangesNothingOnceItIsRevoked) {
  const Digest first = UploadVersion("1");
  const Digest second = UploadVersion("2");
  ASSERT_OK(Commit(1, {first}));
  ASSERT_OK(Commit(2, {second}));
  const Yank yank{"release", first.Hex()};
  ASSERT_OK(store_->yanks().Add(yank, /*force=*/false, {}));
  Tokens& tokens = store_->tokens();
  const Identity accepted = tokens.Authenticate("secret").value();
  const Author author{.token = &accepted};
  ASSERT_OK(tokens.Create({"other", "read"}, "other secret", author));
  ASSERT_OK(tokens.Revoke("admin", author));
  for (const bool name_is_taken : {false, true}) {
    if (name_is_taken) {
      ASSERT_OK(tokens.Create(admin_, "new secret", {}));
    }
    const Strings before = Snapshot();
    for (const absl::Status& status :
         {store_->channels().Commit(
              {.move = {prod_, 3, {second}}, .action = "publish"}, author),
          tokens.Create({"heir", "admin"}, "heir's secret", author),
          tokens.Revoke("other", author),
          store_->yanks().Add(yank, /*force=*/true, author).status(),
          store_->yanks().Lift(yank, author).status(),
          Collect(*database_, {.keep_moves = 1}, author).status()}) {
      EXPECT_TRUE(Fails(status, Code::kUnauthenticated, "has been revoked"));
    }
    EXPECT_EQ(Snapshot(), before);
  }
}

TEST_F(StoreTest, RefsResolveWhileLongReadsTakeAllTheConnectionsTheyMay) {
  const Digest id = UploadVersion("1");
  ASSERT_OK(Commit(1, {id}));
  Reopen();
  constexpr int kLeastAdmitted = 12;
  std::atomic<int> admitted = 0;
  absl::Notification full;
  absl::Notification done;
  const auto hold = [&](sql::Transaction& /*txn*/) {
    if (++admitted == kLeastAdmitted) full.Notify();
    done.WaitForNotification();
    return absl::OkStatus();
  };
  ThreadGroup readers;
  for (int i = 0; i < 2 * kLeastAdmitted; ++i) {
    readers.Start([&] { ASSERT_OK(database_->Read(hold)); });
  }
  full.WaitForNotification();
  for (const absl::Status& status :
       {store_->audit_log().Extent().status(),
        store_->tokens().Authenticate("secret").status(),
        Resolve("prod").status(), Resolve(id.ShortHex()).status(),
        store_->yanks().Check(id), store_->releases().CheckNotCollected(id)}) {
    EXPECT_EQ(status, absl::OkStatus());
  }
  done.Notify();
}

TEST(MigrateTest, RunsEachScriptOnceAndAllOrNone) {
  const TestDatabase place;
  const auto database = place.Open();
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
  EXPECT_THAT(cache->Find("a"), testing::Pointee(frame));
  ASSERT_OK(cache->Insert("c", frame));
  EXPECT_THAT(cache->Find("a"), testing::Pointee(frame));
  EXPECT_EQ(cache->Find("b"), nullptr);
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
  EXPECT_THAT(cache->Find("good"), testing::Pointee(frame));
  for (const auto& [name, bytes] : damaged) {
    EXPECT_EQ(cache->Find(name), nullptr) << name;
    ASSERT_OK(cache->Insert(name, frame));
    EXPECT_THAT(cache->Find(name), testing::Pointee(frame)) << name;
  }
}

}  // namespace
}  // namespace modcast
