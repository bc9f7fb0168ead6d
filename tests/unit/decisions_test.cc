// The agent's decisions: which release, what to evict, and when to try again.

#include <sys/stat.h>

#include "client/cache/eviction.h"
#include "client/cache/view.h"
#include "client/choose/release_chooser.h"
#include "client/remote/retry_schedule.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Optional;

class WhichReleaseTest : public testing::Test, protected Corpus {
 protected:
  // A new agent, on the same cache.
  ReleaseChooser& Restart(const std::string& token = "token") {
    const auto ask =
        [this](const Ref&,
               const ResolveOptions& options) -> absl::StatusOr<Resolved> {
      timeouts_.push_back(options.timeout);
      ASSIGN_OR_RETURN(const ReleasePtr release, answer_);
      return Resolved{release};
    };
    return chooser_.emplace(ask, Access{.token = token}, layout_, manifests_);
  }

  absl::StatusOr<Choice> Choose(absl::StatusOr<ReleasePtr> answer,
                                const std::string& ref = "prod") {
    answer_ = std::move(answer);
    return chooser_->Resolve(Ref::Parse(ref).value(), settings_);
  }

  void SetUp() override { Restart(); }

  const ReleasePtr first_ = ReleaseOf({Source("tax", {{"tax.py", "1"}})});
  const ReleasePtr second_ = ReleaseOf({Source("tax", {{"tax.py", "2"}})});
  const absl::Status outage_ = absl::UnavailableError("down; really");
  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const CacheLayout layout_{scratch_.path()};
  Manifests manifests_{layout_};
  Settings settings_{.channel = Ref::Parse("prod").value()};
  absl::StatusOr<ReleasePtr> answer_;
  std::vector<absl::Duration> timeouts_;  // One for each call.
  std::optional<ReleaseChooser> chooser_;
};

TEST_F(WhichReleaseTest, AsksEachTimeAndWaitsLessOnceItHasAFallback) {
  EXPECT_EQ(Choose(first_)->release->id(), first_->id());
  const Choice choice = Choose(second_).value();
  EXPECT_EQ(choice.release->id(), second_->id());
  EXPECT_FALSE(choice.stale);
  EXPECT_THAT(timeouts_, ElementsAre(Server::kLookupTimeout,
                                     ReleaseChooser::kFreshnessTimeout));
}

TEST_F(WhichReleaseTest, InAnOutageTakesTheLastAnswerAndSaysSo) {
  EXPECT_TRUE(Fails(Choose(outage_), Code::kUnavailable, "not in the cache"));
  ASSERT_OK(Choose(first_));
  ASSERT_OK(Choose(second_));
  Restart();
  const Choice choice = Choose(outage_).value();
  EXPECT_EQ(choice.release->id(), second_->id());
  EXPECT_TRUE(choice.stale);
  EXPECT_EQ(choice.outage, "down; really");
  EXPECT_THAT(choice.warning, HasSubstr(second_->id().ShortHex()));
}

TEST_F(WhichReleaseTest, AnIdIsNeverStale) {
  ASSERT_OK(Choose(first_));
  const Choice choice = Choose(outage_, first_->id().ShortHex()).value();
  EXPECT_FALSE(choice.stale);
  EXPECT_EQ(choice.warning, "");
}

TEST_F(WhichReleaseTest, AnotherTokenGetsNothingFromTheCache) {
  ASSERT_OK(Choose(first_));
  Restart("another");
  EXPECT_TRUE(Fails(Choose(outage_), Code::kUnavailable));
  EXPECT_TRUE(Fails(Choose(outage_, first_->id().Hex()), Code::kUnavailable));
}

TEST_F(WhichReleaseTest, ARevocationOutlastsAnOutageUntilTheServerRelents) {
  ASSERT_OK(Choose(first_));
  EXPECT_FALSE(Choose(absl::UnauthenticatedError("revoked"), "other").ok());
  Restart();
  EXPECT_TRUE(Fails(Choose(outage_), Code::kUnauthenticated, "revoked"));
  ASSERT_OK(Choose(first_));
  ASSERT_OK(Choose(outage_));
}

TEST_F(WhichReleaseTest, AYankHoldsForEveryRefToItsReleaseWhateverItsWords) {
  ASSERT_OK(Choose(first_, "staging"));
  ASSERT_OK(Choose(second_, "next"));
  const absl::Status yank = Annotate(
      WithYankedRelease(absl::PermissionDeniedError("non"), first_->id()),
      "oh");
  EXPECT_FALSE(Choose(yank).ok());
  EXPECT_TRUE(
      Fails(Choose(outage_, "staging"), Code::kPermissionDenied, "non"));
  ASSERT_OK(Choose(outage_, "next"));
}

TEST_F(WhichReleaseTest, AChannelThatTheServerDeniesIsForgotten) {
  ASSERT_OK(Choose(first_));
  EXPECT_TRUE(Fails(Choose(absl::NotFoundError("gone")), Code::kNotFound));
  EXPECT_TRUE(Fails(Choose(outage_), Code::kUnavailable));
}

TEST_F(WhichReleaseTest, AChildOrAnOfflineProcessMakesNoCall) {
  ASSERT_OK(Choose(first_));
  EXPECT_EQ(chooser_->Inherit(first_->id(), settings_)->release->id(),
            first_->id());
  settings_.offline = true;
  EXPECT_EQ(Choose(second_)->release->id(), first_->id());
  EXPECT_EQ(timeouts_.size(), 1);
}

class WhatToEvictTest : public testing::Test, protected Corpus {
 protected:
  // A view of about a megabyte, last used `minutes` ago.
  void Add(const std::string& name, int minutes) {
    const ReleasePtr release = ReleaseOf({Source("tax", {{"tax.py", name}})});
    const ViewSpec spec{{Cpython("312"), {1}},
                        "prod",
                        "/usr/bin/python3",
                        layout_.spare_state()};
    ASSERT_OK(View::Open(layout_, release, spec));
    const fs::path view = layout_.views() / spec.ViewName(release->id());
    ASSERT_OK(ReplaceFile(view / "filling", std::string(kSize, 'x')));
    const timespec used =
        absl::ToTimespec(absl::Now() - absl::Minutes(minutes));
    const std::array times = {used, used};
    ASSERT_EQ(
        utimensat(AT_FDCWD, (view / ".modcast/note").c_str(), times.data(), 0),
        0);
    views_[name] = {view, release->id()};
  }

  std::vector<std::string> KeptWithin(uint64_t capacity,
                                      bool spare_last = false) {
    absl::Mutex in_use;
    EXPECT_EQ(
        Evict(
            layout_, capacity, in_use, [&] { return running_; }, spare_last)
            .status(),
        absl::OkStatus());
    std::vector<std::string> kept;
    for (const auto& [name, view] : views_) {
      if (Exists(view.first)) kept.push_back(name);
    }
    return kept;
  }

  void SetUp() override {
    ASSERT_OK(layout_.CreateDirectories());
    Add("a", 10);
    Add("b", 30);
    Add("c", 20);
  }

  static constexpr uint64_t kSize = 1 << 20;
  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  const CacheLayout layout_{fs::canonical(scratch_.path())};
  std::map<std::string, std::pair<fs::path, Digest>> views_;
  absl::flat_hash_set<Digest> running_;
};

TEST_F(WhatToEvictTest, TheLeastRecentlyUsedGoesAndNoMoreThanMust) {
  EXPECT_THAT(KeptWithin(4 * kSize), ElementsAre("a", "b", "c"));
  EXPECT_THAT(KeptWithin(3 * kSize), ElementsAre("a", "c"));
  EXPECT_THAT(KeptWithin(2 * kSize), ElementsAre("a"));
  EXPECT_THAT(KeptWithin(0), IsEmpty());
}

TEST_F(WhatToEvictTest, WhatRunsOrHasJustBeenGivenOutStays) {
  running_ = {views_["b"].second};
  Add("d", -1);
  EXPECT_THAT(KeptWithin(0), ElementsAre("b", "d"));
}

TEST_F(WhatToEvictTest, ALinkPinsItsViewForAsLongAsItPointsThere) {
  const fs::path link = scratch_.path() / "link";
  ASSERT_OK(ReplaceSymlink(link, views_["c"].first));
  ASSERT_OK(PinThroughLink(layout_, link));
  EXPECT_THAT(KeptWithin(0), ElementsAre("c"));
  fs::remove(link);
  EXPECT_THAT(KeptWithin(0), IsEmpty());
}

TEST_F(WhatToEvictTest, TheLastUsedCanBeSpared) {
  EXPECT_THAT(KeptWithin(0, /*spare_last=*/true), ElementsAre("a"));
}

class WhenToRetryTest : public testing::Test {
 protected:
  using enum Outage::Kind;

  // The outage began with the call.
  std::optional<absl::Duration> Fail(size_t address, Outage::Kind kind,
                                     int at_ms, bool is_new = true) {
    return schedule_.Fail(address, is_new,
                          {kind, absl::StrCat("reason ", kind)}, kStart,
                          kStart + absl::Milliseconds(at_ms));
  }

  static auto Pause(int least_ms, int most_ms) {
    return Optional(AllOf(Ge(absl::Milliseconds(least_ms)),
                          Le(absl::Milliseconds(most_ms))));
  }

  static constexpr absl::Time kStart = absl::FromUnixSeconds(1000);
  RetrySchedule schedule_{/*addresses=*/2, absl::Seconds(10), kStart};
};

TEST_F(WhenToRetryTest, EachRoundTriesAllAddressesAndThenPausesLonger) {
  for (const int most : {40, 80, 160, 320, 640, 1000, 1000}) {
    EXPECT_THAT(Fail(0, kPassing, 1), Pause(0, 0));
    EXPECT_THAT(Fail(1, kAbsent, 1), Pause(most / 2, most));
  }
}

TEST_F(WhenToRetryTest, PatienceEndsOnlyAfterAWholeRound) {
  EXPECT_THAT(Fail(0, kPassing, 10'001), Pause(0, 0));
  EXPECT_EQ(Fail(1, kPassing, 10'001), std::nullopt);
}

TEST_F(WhenToRetryTest, NobodyWaitsForServersThatAreNotThere) {
  Fail(0, kAbsent, 1);
  EXPECT_THAT(Fail(1, kAbsent, 49), Pause(20, 40));
  Fail(0, kAbsent, 50);
  EXPECT_EQ(Fail(1, kAbsent, 50), std::nullopt);
}

TEST_F(WhenToRetryTest, AFirstTryOnAnOldConnectionDoesNotCount) {
  EXPECT_EQ(schedule_.Shares(/*is_new=*/false), 3);
  EXPECT_THAT(Fail(0, kSilent, 1, /*is_new=*/false), Pause(0, 0));
  EXPECT_THAT(Fail(1, kSilent, 1), Pause(0, 0));
  EXPECT_THAT(Fail(0, kSilent, 1), Pause(20, 40));
}

TEST_F(WhenToRetryTest, SilenceDoesNotHideAReason) {
  Fail(0, kPassing, 1);
  Fail(1, kPassing, 1);
  Fail(0, kSilent, 1);
  EXPECT_EQ(schedule_.Reasons(), absl::StrCat("reason ", kPassing));
}

}  // namespace
}  // namespace modcast
