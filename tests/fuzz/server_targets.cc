// What reaches the server from the network.

#include "proto/conversions.h"
#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

bool FuzzMove(absl::string_view input) {
  v1::Move message;
  if (!message.ParseFromString(std::string(input))) return false;
  const absl::StatusOr<Move> move = FromProto(message);
  if (!Accepted(move)) return false;
  REQUIRE(FromProto(ToProto(*move)).value().Encode() == move->Encode());
  REQUIRE(Ref::Parse(move->Ref()).value().generation() == move->generation);
  REQUIRE(move->Names(move->ReleaseFor("host")));
  return true;
}

// A record that a client reads back must hash as the server's did.
bool FuzzAuditRecord(absl::string_view input) {
  v1::Record message;
  if (!message.ParseFromString(std::string(input))) return false;
  const absl::StatusOr<AuditRecord> record = FromProto(message);
  if (!Accepted(record)) return false;
  REQUIRE(FromProto(ToProto(*record)).value().HashAfter({}) ==
          record->HashAfter({}));
  AuditVerifier verifier({}, {}, std::nullopt);
  if (Accepted(verifier.Add(*record, record->HashAfter({})))) {
    REQUIRE(record->sequence == 1);
  }
  return true;
}

}  // namespace

FuzzTargets ServerTargets() {
  const Digest id = Digest::Of("a release");
  const Move move{ChannelName::Parse("prod").value(), 41, {id, {{id, 10}}}};
  const AuditRecord record{.sequence = 1,
                           .time = absl::FromUnixMicros(1'800'000'000'000'001),
                           .kind = "prune",
                           .host = "host",
                           .pid = 7,
                           .release = id,
                           .modules = id,
                           .detail = AuditPosition().ToString()};
  return {
      {"move", FuzzMove, {ToProto(move).SerializeAsString()}},
      {"audit_record", FuzzAuditRecord, {ToProto(record).SerializeAsString()}},
  };
}

}  // namespace modcast::fuzz
