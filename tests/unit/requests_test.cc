// The agent's requests and replies, as they travel.

#include "client/protocol/requests.h"

#include "absl/strings/str_replace.h"
#include "tests/unit/fixtures.h"

namespace modcast {
namespace {

Message Parsed(absl::string_view fields) {
  return Message::Decode(absl::StrReplaceAll(fields, {{" ", {"\0", 1}}}));
}

TEST(RequestsTest, AMissingOrMalformedFieldIsAnErrorThatNamesIt) {
  EXPECT_TRUE(
      IsInvalid(ReadFields<TrimRequest>(Parsed("")), "'size' is missing"));
  EXPECT_TRUE(IsInvalid(ReadFields<TrimRequest>(Parsed("size=x")), "'size'"));
  EXPECT_TRUE(IsInvalid(ReadFields<RequireRequest>(Parsed("module=a")),
                        "'release' is missing"));
  EXPECT_TRUE(IsInvalid(
      ReadFields<Sender>(Parsed("cwd=/ suffix=.cpython-312-x86_64-linux-gnu.so "
                                "glibc=2.36 optimize=0"))
          ->target,
      "what bytecode"));
}

TEST(RequestsTest, AnUnknownPythonFailsOnlyWhatNeedsItsKind) {
  const auto sender = ReadFields<Sender>(Parsed("cwd=/ suffix=.odd if_auto=1"));
  ASSERT_OK(sender);
  EXPECT_TRUE(sender->if_auto);
  EXPECT_FALSE(sender->target.ok());
}

TEST(RequestsTest, AnEmptyFieldIsNotAnAbsentOne) {
  const RequireRequest sent{.release = Digest::Of("a"), .metadata = ""};
  const Message message = EncodeRequest(sent.kOp, {"/"}, sent);
  const RequireRequest got = ReadFields<RequireRequest>(message).value();
  EXPECT_EQ(got.release, sent.release);
  EXPECT_EQ(got.metadata, "");
  EXPECT_EQ(got.module, std::nullopt);
}

// A process or an agent of an earlier version may be at the other end.
TEST(RequestsTest, FlagsTravelAsProtocolOneHasThem) {
  EXPECT_FALSE(EncodeRequest("resolve", {"/"}, ResolveRequest()).Has("worker"));
  const Message reply = EncodeReply(ViewReply());
  EXPECT_TRUE(reply.Has("stale") && reply.Has("trace"));
  EXPECT_FALSE(reply.Has("flush") || reply.Has("patch"));
}

}  // namespace
}  // namespace modcast
