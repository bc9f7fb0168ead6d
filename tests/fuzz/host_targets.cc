// What a host reads from its user, its processes and its own cache.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/compression.h"
#include "base/text.h"
#include "client/audit/process_log.h"
#include "client/audit/spool.h"
#include "client/cache/held_trees.h"
#include "client/cache/view_note.h"
#include "client/launch/inheritance.h"
#include "client/protocol/message.h"
#include "client/settings/settings.h"
#include "release/limits.h"
#include "tests/fuzz/target.h"
#include "tests/unit/fixtures.h"

namespace modcast::fuzz {
namespace {

constexpr char kNote[] = "view/.modcast/note";

bool FuzzMessage(absl::string_view input) {
  const Message message = Message::Decode(input);
  const std::string bytes = message.Encode();
  REQUIRE(Message::Decode(bytes).Encode() == bytes);
  // Two NULs end a message on the socket, so no field may bring them early.
  REQUIRE(bytes.find(std::string(2, '\0')) >= bytes.size() - 2);
  REQUIRE(message.status().ok() != message.Has("error"));
  REQUIRE(message.GetEnvironment("env").empty() != message.Has("env"));
  return message.Has("protocol");
}

// The variables that modcast reads, as the lines "NAME=VALUE" less "MODCAST_".
bool FuzzEnvironment(absl::string_view input) {
  Environment environment;
  for (const absl::string_view line : absl::StrSplit(input, '\n')) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    environment["MODCAST_" + variable.first] = variable.second;
  }
  const auto settings = Settings::Load(environment, Scratch());
  if (!settings.ok()) return false;
  REQUIRE(!settings->servers.empty());
  for (const auto& [address, tls] : settings->servers) {
    // A token crosses a network in plain text only if that was asked for.
    REQUIRE(tls || address.IsLoopback() ||
            absl::StrContains(absl::AsciiStrToLower(input), "http://"));
  }
  if (const auto left = FindInheritance(environment, settings->channel)) {
    const auto handed_on = FindInheritance(
        Bequeath(*left, *settings, environment, "/b"), settings->channel);
    REQUIRE(handed_on && handed_on->release == left->release &&
            handed_on->stale == left->stale);
  }
  return true;
}

bool FuzzConfigFile(absl::string_view input) {
  WriteScratch("modcast/config.toml", input);
  return Settings::Load({{"XDG_CONFIG_HOME", Scratch()}}, Scratch()).ok();
}

bool FuzzProcessLog(absl::string_view input) {
  ProcessLog log(WriteScratch(std::string(32, 'a'), input));
  REQUIRE(log.Poll().ok());
  const auto harvest = log.Take(absl::InfiniteFuture());
  if (!harvest) return false;
  REQUIRE(harvest->progress.offset <= input.size());
  // One record that the server would not take loses its whole batch.
  for (const auto& [record, modules] : harvest->records) {
    REQUIRE(IsToldByHosts(record.kind));
    for (const std::string& text :
         {record.host, record.program, record.ref, record.detail}) {
      REQUIRE(IsUtf8(text) && text.size() <= kMaxRecordTextSize);
    }
    const ModuleSet set(modules);
    REQUIRE(ModuleSet::Unpack(set.digest(), set.Pack()).ok());
  }
  return true;
}

std::string ProcessLogSeed(const std::string& id) {
  return absl::StrCat(std::string(sizeof(uint64_t), '\0'), "start\t1000\t7\t",
                      id, "\tprod\thost\tapp\ninherited\t1000\ta\tb\n",
                      "i\t2000\tc\ni\t3000\tc.d\nshadowed\t4000\te\t/e.py\n",
                      "shadowed\t4000\te.f\t/f.py\nswap\t5000\t", id,
                      "\tprod@2\ngap\t6000\tfull\nexit\t7000\t0\n");
}

// A batch, before compression. Sound or not, it leaves the spool.
bool FuzzBatch(absl::string_view input) {
  // A batch names logs to remove. However the spool may go wrong, a name
  // without a slash stays in the scratch directory.
  WriteScratch("spool/1",
               Compress(absl::StrReplaceAll(input, {{"/", "_"}}), 1));
  Spool spool = Spool::Open(Scratch() / "spool", Scratch() / "logs").value();
  int64_t sent = 0;
  int64_t lost = 0;
  const auto send = [&](const v1::ReportRequest&) {
    ++sent;
    return absl::OkStatus();
  };
  REQUIRE(spool.Drain(send, lost).ok());
  REQUIRE(sent + lost == 1 && spool.size_on_disk() == 0);
  return sent == 1;
}

std::string BatchSeed() {
  const fs::path directory = Scratch() / "first spool";
  Spool::Open(directory, Scratch() / "logs")
      .value()
      .Add({{.record = {.kind = "import"}, .modules = {"a"}}},
           {{"live", 100, false}, {"ended", 200, true}});
  const fs::path batch = ListDirectory(directory).value().at(0);
  return Decompress(ReadFile(batch).value(), kMaxEncodingSize).value();
}

bool FuzzHeldTree(absl::string_view input) {
  const CacheLayout layout(Scratch());
  WriteScratch(layout.trees() / Digest().Hex(), input);
  auto held = HeldTrees(layout).FindNearest(Digest(), "none");
  if (!held) return false;
  REQUIRE(held->directories.Find(held->root.digest)->node() == held->root);
  if (const auto listing = ListTree(held->root, held->directories);
      Accepted(listing)) {
    REQUIRE(listing->size() == held->root.count);
  }
  return true;
}

std::string HeldTreeSeed() {
  const CacheLayout layout(Scratch());
  Corpus corpus;
  const Node root = corpus.Tree({{"a/b.py", ""}, {"c", "-> a"}});
  REQUIRE(layout.CreateDirectories().ok());
  REQUIRE(HeldTrees(layout)
              .Record("slot", {root, corpus.directories,
                               Placement::Staged(layout.views())})
              .ok());
  return ReadFile(layout.trees() / root.digest.Hex()).value();
}

std::string Written(const ViewNote& note) {
  const fs::path path = Scratch() / kNote;
  REQUIRE(MakeDirectories(path.parent_path()).ok());
  fs::remove(path);
  REQUIRE(note.Write(Scratch() / "view").ok());
  return ReadFile(path).value();
}

bool FuzzViewNote(absl::string_view input) {
  WriteScratch(kNote, input);
  const auto note = ViewNote::Read(Scratch() / "view");
  if (!Accepted(note)) return false;
  // The first format is read, and never written.
  REQUIRE(Written(*note) == input || note->spec.owner.empty());
  return true;
}

}  // namespace

FuzzTargets HostTargets() {
  const Digest id = Digest::Of("a release");
  return {
      {"message",
       FuzzMessage,
       {Message().Add("op", "attach").Add("env", "A=b").Encode(),
        Message::Failure(absl::UnavailableError("down")).Encode()}},
      {"environment",
       FuzzEnvironment,
       {"SERVER=https://a:1/, http://b,[::1]\nTOKEN_FILE=~/t\nFETCH=all\n"
        "OFFLINE=on\nCACHE_SIZE=1G\nAGENT_IDLE=1m\nHOST=é\nPYTHON=./py",
        "CHANNEL=prod\nRELEASE=" + id.Hex() + ":prod:stale"}},
      {"config_file",
       FuzzConfigFile,
       {"# note\r\nserver = \"a:1\"\r\nCache-Size = 4096\ntrace = true\n"}},
      {"process_log", FuzzProcessLog, {ProcessLogSeed(id.Hex())}},
      {"batch", FuzzBatch, {BatchSeed()}},
      {"held_tree", FuzzHeldTree, {HeldTreeSeed()}},
      {"view_note",
       FuzzViewNote,
       {Written(
           {.release = id,
            .spec =
                {{Cpython("312"), {3531, 1}}, "prod", "/bin/python3", "/state"},
            .layer = "layer",
            .files = {"b", "a"}})}},
  };
}

}  // namespace modcast::fuzz
