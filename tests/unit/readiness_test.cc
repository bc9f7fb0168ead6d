#include "client/supervisor/readiness.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace modcast {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;

constexpr absl::Time kNow = absl::FromUnixSeconds(1000);
const absl::Time kLongAgo = kNow - kStayUpTime;

TEST(ReadinessTest, FirstStartIsReadyOnceItServesWhatItListensOn) {
  Signs signs{.listening = {"a:1"}, .has_notified = true};
  EXPECT_THAT(signs.Lack(nullptr, kNow), Optional(HasSubstr("a:1")));
  signs.served = {"a:1"};
  EXPECT_EQ(signs.Lack(nullptr, kNow), std::nullopt);
}

TEST(ReadinessTest, NextStartMustServeEveryMainSocketAndNoOther) {
  const Signs before{.served = {"a:1", "a:2"}, .served_aside = {"a:3"}};
  Signs signs{.served = {"a:1"},
              .has_notified = true,
              .resting_in = "",
              .resting_since = kLongAgo};
  EXPECT_THAT(signs.Lack(&before, kNow), Optional(HasSubstr("a:2")));
  signs = {.served = {"a:1", "a:2"}};
  EXPECT_EQ(signs.Lack(&before, kNow), std::nullopt);
}

TEST(ReadinessTest, SideSocketAloneDoesNotShowThatStartUpIsOver) {
  const Signs before{.served_aside = {"a:3"}};
  Signs signs{.served_aside = {"a:3"}};
  EXPECT_THAT(signs.Lack(&before, kNow), Optional(HasSubstr("importing")));
  signs.resting_in = "";
  signs.resting_since = kLongAgo;
  EXPECT_EQ(signs.Lack(&before, kNow), std::nullopt);
}

TEST(ReadinessTest, RestInAnImportIsAHangUnlessTheLastStartRestedThere) {
  const Signs signs{.resting_in = "work", .resting_since = kLongAgo};
  Signs before{.resting_in = ""};
  EXPECT_THAT(signs.Lack(&before, kNow), Optional(HasSubstr("importing work")));
  before.resting_in = "work";
  EXPECT_EQ(signs.Lack(&before, kNow), std::nullopt);
}

TEST(ReadinessTest, WorkerMustStayUpOrNotifyAsTheLastOneDid) {
  Signs before;
  Signs signs{.resting_in = "", .resting_since = kNow - kStayUpTime / 2};
  EXPECT_NE(signs.Lack(&before, kNow), std::nullopt);
  signs.resting_since = kLongAgo;
  EXPECT_EQ(signs.Lack(&before, kNow), std::nullopt);
  before.has_notified = true;
  EXPECT_THAT(signs.Lack(&before, kNow), Optional(HasSubstr("READY=1")));
  signs = {.has_notified = true};
  EXPECT_EQ(signs.Lack(&before, kNow), std::nullopt);
}

}  // namespace
}  // namespace modcast
