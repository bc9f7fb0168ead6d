// What people type: names, addresses, times and sizes.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/host_port.h"
#include "base/text.h"
#include "base/times.h"
#include "release/audit_record.h"
#include "release/move.h"
#include "release/names.h"
#include "release/patterns.h"
#include "release/tags.h"
#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

bool FuzzPrintable(absl::string_view input) {
  const std::string shown = Printable(input);
  REQUIRE(IsUtf8(shown) && std::ranges::none_of(shown, absl::ascii_iscntrl));
  REQUIRE(Printable(shown) == shown);
  REQUIRE(shown.size() <= 4 * input.size());
  REQUIRE(Trim(Trim(input)) == Trim(input));
  return IsUtf8(input);
}

bool FuzzSize(absl::string_view input) {
  const auto size = ParseSize(input);
  if (!Accepted(size)) return false;
  REQUIRE(*size > 0);
  // What FormatBytes prints reads back, to its one decimal, up to terabytes.
  if (*size < 999'000'000'000'000) {
    const uint64_t again = ParseSize(FormatBytes(*size)).value();
    REQUIRE(std::max(again, *size) - std::min(again, *size) <= *size / 19);
  }
  return true;
}

bool FuzzLengthOfTime(absl::string_view input) {
  const auto length = ParseLengthOfTime(input);
  if (!Accepted(length)) return false;
  REQUIRE(*length > absl::ZeroDuration() && *length < absl::InfiniteDuration());
  return true;
}

bool FuzzTimeSpan(absl::string_view input) {
  const absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  const absl::TimeZone zone = absl::FixedTimeZone(-5 * 3600);
  const auto span = ParseTimeSpan(input, now, zone);
  if (!Accepted(span)) return false;
  REQUIRE(span->begin <= span->end);
  REQUIRE(span->end - span->begin <= absl::Hours(24));
  // A time that modcast prints can be typed back.
  if (span->begin >= absl::UnixEpoch() && span->begin <= now) {
    const TimeSpan again =
        ParseTimeSpan(FormatUtc(span->begin), now, zone).value();
    REQUIRE(again.begin <= span->begin && span->begin < again.end);
  }
  return true;
}

bool FuzzHostPort(absl::string_view input) {
  const auto address = HostPort::Parse(input, 1);
  if (!Accepted(address)) return false;
  const HostPort again = HostPort::Parse(address->ToString(), 2).value();
  REQUIRE(again.host == address->host && again.port == address->port);
  REQUIRE(!again.IsLoopback() || again.host == "localhost" ||
          again.host.starts_with("127.") || absl::StrContains(again.host, ':'));
  return true;
}

bool FuzzRef(absl::string_view input) {
  const auto ref = Ref::Parse(input);
  if (!Accepted(ref)) return false;
  const Ref again = Ref::Parse(ref->str()).value();
  REQUIRE(again.str() == ref->str() && again.channel() == ref->channel() &&
          again.generation() == ref->generation());
  // A channel's name is never taken for an id or a move, nor they for it.
  REQUIRE(ChannelName::Parse(ref->str()).ok() == ref->follows_channel());
  return true;
}

bool FuzzNames(absl::string_view input) {
  const std::string project = NormalizeProjectName(input);
  REQUIRE(NormalizeProjectName(project) == project);
  REQUIRE(absl::StartsWith(input, TopLevelName(input)));
  if (Accepted(CheckFileName(input))) {
    const fs::path path = "/top" / fs::path(std::string(input));
    REQUIRE(path.lexically_normal().parent_path() == "/top");
  }
  if (const auto module = ModuleAtPath(input)) {
    REQUIRE(!module->empty() && !absl::StrContains(*module, '/'));
  }
  const auto parts = SplitModuleName(input);
  if (!Accepted(parts)) return false;
  REQUIRE(absl::StrJoin(*parts, ".") == input);
  return true;
}

bool FuzzPattern(absl::string_view input) {
  const auto pattern = DistributionPattern::Parse(input);
  if (!Accepted(pattern)) return false;
  REQUIRE(
      pattern->Matches({.name = pattern->name, .version = pattern->version}));
  REQUIRE(DistributionPattern::Parse(pattern->ToString()).value().ToString() ==
          pattern->ToString());
  return true;
}

bool FuzzTags(absl::string_view input) {
  const auto [first, second] = Parts<2>(input);
  const auto a = ExpandTags(first);
  const auto b = ExpandTags(second);
  if (!Accepted(a) || !Accepted(b)) return false;
  REQUIRE(!a->empty() && a->size() <= 16 * 16 * 16);
  REQUIRE(ExpandTags(a->back()).value() == std::vector{a->back()});
  static const TagRanking kRanking(
      Interpreter::Parse(".cpython-312-x86_64-linux-gnu.so", "2.36").value());
  const bool overlap = TagsOverlap(*a, *b);
  REQUIRE(overlap == TagsOverlap(*b, *a));
  REQUIRE(overlap || !kRanking.Rank(*a) || !kRanking.Rank(*b));
  return true;
}

bool FuzzInterpreter(absl::string_view input) {
  const auto [suffix, glibc] = Parts<2>(input);
  const auto interpreter = Interpreter::Parse(suffix, glibc);
  if (!Accepted(interpreter)) return false;
  REQUIRE(CheckFileName(interpreter->Name()).ok());
  // Its tags are thousands of copies of the machine's name.
  REQUIRE(interpreter->machine.size() <= 32);
  for (const std::string& ending : interpreter->ModuleSuffixes()) {
    REQUIRE(IsModuleFile(ending) && !absl::StrContains(ending, '/'));
  }
  REQUIRE(FitsPython({"py3-none-any"}, *interpreter));
  return true;
}

bool FuzzCheckpoint(absl::string_view input) {
  const auto position = AuditPosition::Parse(input);
  if (!Accepted(position)) return false;
  REQUIRE(AuditPosition::Parse(position->ToString()).value() == *position);
  return true;
}

}  // namespace

FuzzTargets TextTargets() {
  const Digest id = Digest::Of("a release");
  return {
      {"printable", FuzzPrintable, {"a\tb", "é語😀", "\xc2\x9b\xe2\x80\xae"}},
      {"size", FuzzSize, {"4096", "500 MB", "1.5GiB"}},
      {"length_of_time", FuzzLengthOfTime, {"1h30m", "2.5 weeks", "250ms"}},
      {"time_span",
       FuzzTimeSpan,
       {"3 days ago", "yesterday", "2027/1/2 14:30 UTC", "2 Jan 2027",
        "2027-01-02T14:30:05.250-05:00"}},
      {"host_port", FuzzHostPort, {"Name:80", "127.0.0.1", "[::1]:7411"}},
      {"ref", FuzzRef, {" Team/prod ", "prod@41", id.ShortHex(), id.Hex()}},
      {"names", FuzzNames, {"a.b.c", "My.Dist_X", "é.py"}},
      {"pattern", FuzzPattern, {"numpy", " My_Dist == 2.4RC1"}},
      {"tags",
       FuzzTags,
       {Joined({"py2.py3-none-any", "cp312-cp312-manylinux_2_17_x86_64"}),
        Joined({"cp310-abi3-manylinux2014_x86_64.linux_i686",
                "cp313-cp313t-win_amd64"})}},
      {"interpreter",
       FuzzInterpreter,
       {Joined({".cpython-315t-aarch64-linux-gnu.so", "2.36"}),
        Joined({".cpython-310d-arm-linux-gnueabihf.so", "2.17.90"})}},
      {"checkpoint", FuzzCheckpoint, {"1234 " + id.Hex() + "\r\n"}},
  };
}

}  // namespace modcast::fuzz
