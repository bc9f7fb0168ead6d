#ifndef MODCAST_TESTS_UNIT_SAMPLE_STORE_H_
#define MODCAST_TESTS_UNIT_SAMPLE_STORE_H_

#include <memory>
#include <string>
#include <utility>

#include "base/compression.h"
#include "server/audit/audit_writer.h"
#include "server/bundles/bundles.h"
#include "server/store/store.h"
#include "tests/unit/fixtures.h"

namespace modcast {

// The parts of a server that lie below its listeners, with one token.
struct SampleStore {
  static constexpr char kSecret[] = "secret";

  explicit SampleStore(std::unique_ptr<sql::Database> database)
      : store(Store::Open(std::move(database)).value()) {
    EXPECT_EQ(store->tokens().Create(admin, kSecret, {}), absl::OkStatus());
  }

  // Uploads a package "a" of `files`, and makes it that move of "prod".
  absl::Status Publish(int64_t generation, const Files& files) {
    Corpus corpus;
    const ReleasePtr release = ReleaseOf({corpus.Source("a", files)});
    corpus.blobs[release->id()] = release->manifest();
    for (const auto& [digest, directory] : corpus.directories.all()) {
      if (directory->node().count > 0)
        corpus.blobs[digest] = directory->Encode();
    }
    for (const auto& [digest, bytes] : corpus.blobs) {
      RETURN_IF_ERROR(
          store->blobs().Add({{digest, Compress(bytes, 1)}}, admin));
    }
    return store->channels().Commit(
        {.move = {*ChannelName::Parse("prod"), generation, {release->id()}},
         .action = "publish",
         .identity = admin.name},
        {});
  }

  const Identity admin{"admin", "admin"};
  const ScopedDirectory scratch = ScopedDirectory::Create().value();
  const std::unique_ptr<Store> store;
  // Small, so that it evicts.
  const std::unique_ptr<SegmentCache> segments =
      SegmentCache::Open(scratch.path(), 1000).value();
  Bundles bundles{*store, *segments};
  AuditWriter audit_writer{*store, std::nullopt};
};

}  // namespace modcast

#endif  // MODCAST_TESTS_UNIT_SAMPLE_STORE_H_
