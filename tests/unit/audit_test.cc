// The audit log's hashes and their checking, and the times and sizes that
// people type.

#include "base/compression.h"
#include "base/text.h"
#include "base/times.h"
#include "release/audit_record.h"
#include "release/encoding.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

TEST(TimesTest, ReadsLengths) {
  for (const auto& [text, seconds] :
       std::vector<std::pair<std::string, double>>{{"90s", 90},
                                                   {"250ms", 0.25},
                                                   {"1h30m", 5400},
                                                   {" 1.5 Hours ", 5400},
                                                   {"5 mins", 300},
                                                   {"2 weeks", 1'209'600},
                                                   {"1y", 31'536'000}}) {
    EXPECT_EQ(ParseLengthOfTime(text).value_or(absl::ZeroDuration()),
              absl::Seconds(seconds))
        << text;
  }
  for (const char* text : {"", "5", "0s", "-1h", "h", "1h30", "3 months", "6M",
                           "99999999999999999999y"}) {
    EXPECT_TRUE(IsInvalid(ParseLengthOfTime(text), "length of time")) << text;
  }
}

// As it is read at noon UTC on 2 January 2027, two hours east of there.
std::string Span(absl::string_view text) {
  const auto span = ParseTimeSpan(text, absl::FromUnixSeconds(1'798'891'200),
                                  absl::FixedTimeZone(2 * 3600));
  if (!span.ok()) return std::string(span.status().message());
  return absl::StrCat(FormatUtc(span->begin), " ",
                      absl::FormatDuration(span->end - span->begin));
}

TEST(TimesTest, ReadsTimesAsPeopleTypeThem) {
  for (const char* text : {"today", "2027-01-02", "2027/1/2", "2027.01.02",
                           "2 Jan 2027", "January 2, 2027"}) {
    EXPECT_EQ(Span(text), "2027-01-01T22:00:00Z 24h") << text;
  }
  EXPECT_EQ(Span("Yesterday"), "2026-12-31T22:00:00Z 24h");
  EXPECT_EQ(Span("now"), "2027-01-02T12:00:00Z 0");
  EXPECT_EQ(Span("2h"), "2027-01-02T10:00:00Z 0");
  EXPECT_EQ(Span("3 days ago"), "2026-12-30T12:00:00Z 0");
  EXPECT_EQ(Span("2027-01-02 14:30"), "2027-01-02T12:30:00Z 1m");
  EXPECT_EQ(Span("2027-01-02 14:30 UTC"), "2027-01-02T14:30:00Z 1m");
  EXPECT_EQ(Span("2027-01-02T14:30:05Z"), "2027-01-02T14:30:05Z 1s");
  EXPECT_EQ(Span("2027-01-02T14:30:05-05:00"), "2027-01-02T19:30:05Z 1s");
  EXPECT_EQ(Span("2027-01-02T14:30:05.250Z"), "2027-01-02T14:30:05Z 1ms");
  EXPECT_EQ(Span("2027-01-02T14:30:05.000001Z"), "2027-01-02T14:30:05Z 1us");
}

TEST(TimesTest, RefusesWhatIsNoTimeOrCouldBeTwo) {
  EXPECT_THAT(Span("01/02/2027"), testing::HasSubstr("write YYYY-MM-DD"));
  for (const char* text : {"", "2027", "2027-02-30", "2027-01-02 25:00",
                           "infinite-future", "soon", "6M ago"}) {
    EXPECT_THAT(Span(text), testing::HasSubstr("is not a time")) << text;
  }
}

TEST(TimesTest, WritesAges) {
  EXPECT_EQ(FormatAge(absl::Seconds(-5)), "0 s ago");
  EXPECT_EQ(FormatAge(absl::Seconds(119)), "119 s ago");
  EXPECT_EQ(FormatAge(absl::Seconds(120)), "2 min ago");
  EXPECT_EQ(FormatAge(absl::Hours(47)), "47 h ago");
  EXPECT_EQ(FormatAge(absl::Hours(48)), "2 d ago");
}

TEST(ParseSizeTest, TellsDecimalUnitsFromBinary) {
  for (const auto& [text, size] :
       std::vector<std::pair<std::string, uint64_t>>{{"4096", 4096},
                                                     {"7B", 7},
                                                     {"2k", 2000},
                                                     {" 500 MB ", 500'000'000},
                                                     {"1.5GiB", 3ULL << 29},
                                                     {"1ti", 1ULL << 40}}) {
    EXPECT_EQ(ParseSize(text).value_or(0), size) << text;
  }
  for (const char* text :
       {"", "0", "-1", "MB", "1.2.3k", "1e3", "5 PB", "9999999TB"}) {
    EXPECT_TRUE(IsInvalid(ParseSize(text), "is not a size")) << text;
  }
}

TEST(ModuleSetTest, IsNamedByItsNamesInAnyOrder) {
  const ModuleSet set({"ab", "a.b", "a", "a.b"});
  EXPECT_EQ(set.digest().Hex(),
            "771e2a646c0d7a4e839271a3f3a3c208dfc89a6cdb49cd729991f53080055741");
  EXPECT_THAT(set.TopLevel(), ElementsAre("a", "ab"));
  EXPECT_THAT(set.Matching("a.*"), ElementsAre("a.b"));
  const auto unpacked = ModuleSet::Unpack(set.digest(), set.Pack());
  ASSERT_OK(unpacked);
  EXPECT_THAT(unpacked->names(), ElementsAre("a", "a.b", "ab"));
  EXPECT_TRUE(Fails(ModuleSet::Unpack(Digest::Of("other"), set.Pack()),
                    Code::kDataLoss, "does not match"));
}

TEST(ModuleSetTest, HasOneEncoding) {
  for (const auto& names : std::vector<std::vector<std::string>>{
           {"b", "a"}, {"a", "a"}, {""}, {"\xff"}, {std::string(1, '\0')}}) {
    Encoder out("modcast modules 1");
    out.Strings(names);
    const std::string bytes = std::move(out).Finish();
    EXPECT_TRUE(
        IsInvalid(ModuleSet::Unpack(Digest::Of(bytes), Compress(bytes, 1)),
                  "sorted, distinct"));
  }
}

TEST(AuditRecordTest, HasAFixedHash) {
  const AuditRecord record{.sequence = 1,
                           .received = absl::FromUnixSeconds(2),
                           .time = absl::FromUnixSeconds(1),
                           .kind = "import",
                           .identity = "ci",
                           .peer = "127.0.0.1:9",
                           .host = "web",
                           .user = "app",
                           .pid = 42,
                           .program = "job.py",
                           .process = "id",
                           .last = true,
                           .ref = "prod",
                           .release = Digest::Of("release"),
                           .modules = ModuleSet({"a", "a.b", "ab"}).digest(),
                           .detail = "note"};
  EXPECT_EQ(record.HashAfter(Digest()).Hex(),
            "16c4492dc5dc87918532fff9d987db4271046b3e1fea58ab314dd029084ff2b4");
}

class AuditVerifierTest : public testing::Test {
 protected:
  AuditVerifierTest() {
    for (int i = 0; i < 4; ++i) Append({.kind = "import"});
  }

  void Append(AuditRecord record) {
    record.sequence = std::ssize(at_);
    at_.push_back({record.sequence, record.HashAfter(at_.back().hash)});
    records_.push_back(std::move(record));
  }

  absl::Status Verify(int start, const std::vector<int>& sequences,
                      std::optional<AuditPosition> checkpoint = {}) {
    AuditVerifier verifier(at_[start], at_.back(), checkpoint);
    for (const int sequence : sequences) {
      RETURN_IF_ERROR(verifier.Add(records_[sequence], at_[sequence].hash));
    }
    return verifier.Finish();
  }

  // Both by sequence, from 0.
  std::vector<AuditRecord> records_{1};
  std::vector<AuditPosition> at_{1};
};

TEST_F(AuditVerifierTest, FindsRecordsThatAreMissingMovedOrChanged) {
  ASSERT_OK(Verify(0, {1, 2, 3, 4}));
  EXPECT_TRUE(Fails(Verify(0, {1, 3, 4}), Code::kDataLoss, "2 is missing"));
  EXPECT_TRUE(Fails(Verify(0, {1, 3, 2, 4}), Code::kDataLoss, "2 is missing"));
  EXPECT_TRUE(Fails(Verify(0, {1, 2, 3}), Code::kDataLoss, "its head is 4"));
  records_[3].host = "other";
  EXPECT_TRUE(Fails(Verify(0, {1, 2, 3, 4}), Code::kDataLoss, "3 was changed"));
}

TEST_F(AuditVerifierTest, HoldsTheLogToACheckpoint) {
  for (const AuditPosition& position : at_) {
    ASSERT_OK(Verify(0, {1, 2, 3, 4}, position));
    const AuditPosition other{position.sequence, Digest::Of("other")};
    EXPECT_TRUE(Fails(Verify(0, {1, 2, 3, 4}, other), Code::kDataLoss,
                      "not those of the checkpoint"));
  }
  EXPECT_TRUE(Fails(Verify(0, {1, 2, 3, 4}, AuditPosition{5}), Code::kDataLoss,
                    "before the checkpoint"));
}

TEST_F(AuditVerifierTest, StartsOnlyWhereAPruneRecordSays) {
  EXPECT_TRUE(Fails(Verify(2, {3, 4}), Code::kDataLoss, "retention"));
  Append({.kind = "prune", .detail = at_[2].ToString()});
  ASSERT_OK(Verify(2, {3, 4, 5}, at_[2]));
  EXPECT_TRUE(Fails(Verify(3, {4, 5}), Code::kDataLoss, "retention"));
  EXPECT_TRUE(Fails(Verify(2, {3, 4, 5}, at_[1]), Code::kFailedPrecondition,
                    "have been pruned"));
}

}  // namespace
}  // namespace modcast
