#include "client/cli/moving.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/console.h"
#include "base/text.h"
#include "base/times.h"
#include "client/cli/changes.h"
#include "client/cli/output.h"
#include "client/settings/key_files.h"
#include "proto/conversions.h"
#include "release/digest.h"

namespace modcast {
namespace {

// A signer goes by the trust of the settings, or else by its own key.
absl::StatusOr<VerifierOptions> SignersView(const Context& context,
                                            const MoveFlags& flags,
                                            const PublicKey& own) {
  VerifierOptions options{
      .trust = {{own, ""}},
      .advice =
          "to build on it, check it and pass --vouch ID, or --trust a file "
          "with its key; to replace a channel's head, publish or promote with "
          "--take-over",
      .lost_up_to = flags.after};
  if (const fs::path& file = context.settings.trust_file; !file.empty()) {
    ASSIGN_OR_RETURN(options.trust, ReadTrustFile(file));
    if (!options.trust.contains(own)) {
      return FailedPrecondition(
          "key ", own.ShortHex(), " is not in ", file.string(),
          ", so hosts with that file would refuse the move; add "
          "it there first");
    }
  }
  ASSIGN_OR_RETURN(options.seen_directory, context.SeenDirectory());
  if (!flags.vouch.empty()) {
    ASSIGN_OR_RETURN(options.vouched.emplace_back(),
                     Annotate(Digest::FromHex(Trim(flags.vouch)),
                              "--vouch takes a release's whole id"));
  }
  return options;
}

void ReportOutcome(const Context& context, const MoveOutcome& outcome,
                   absl::string_view remark) {
  report::Move report = ReportState(ToProto(outcome.move));
  report.set_moved(outcome.moved);
  const std::optional<PublicKey> signer =
      PublicKey::ClaimedBy(outcome.signature);
  if (signer) report.set_signer(signer->Hex());
  if (context.json) return PrintJson(report);
  Say(absl::StrCat(outcome.moved ? "" : "Nothing changed: ", outcome.move.Ref(),
                   outcome.moved ? " is " : " is already ",
                   DescribeState(report), remark,
                   signer ? ", signed by " + signer->ShortHex() : ""));
  PrintLine(report.release());
}

// Returns once every host with a process on the channel has fetched the move.
absl::Status WaitForHosts(Server& server, const Move& move,
                          absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  ProgressBar bar;
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<v1::Host> hosts, server.ListHosts());
    std::set<std::string> connected;
    std::set<std::string> lagging;
    for (const v1::Host& host : hosts) {
      const auto held = host.holdings().find(move.channel.str());
      if (held == host.holdings().end()) continue;
      connected.insert(host.name());
      if (held->second < move.generation) lagging.insert(host.name());
    }
    if (lagging.empty()) {
      Say(absl::StrCat(move.Ref(), " has reached all of ",
                       Plural(connected.size(), "connected host")));
      return absl::OkStatus();
    }
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(
          "the channel has moved, but after ", absl::FormatDuration(timeout),
          " ", lagging.size(), " of ",
          Plural(connected.size(), "connected host"), " lack ", move.Ref(),
          ": ", absl::StrJoin(lagging, ", ")));
    }
    bar.Update("Hosts", connected.size() - lagging.size(), connected.size());
    absl::SleepFor(absl::Milliseconds(100 + hosts.size()));
  }
}

// "1a2b3c4d5e6f", or "1a2b3c4d5e6f (release.key)" if `trust` names it.
std::string DescribeKey(const PublicKey& key, const Trust& trust) {
  if (trust.empty()) return key.ShortHex();
  const auto it = trust.find(key);
  const std::string name = it == trust.end() ? "not trusted" : it->second;
  return name.empty() ? key.ShortHex()
                      : absl::StrCat(key.ShortHex(), " (", name, ")");
}

// Checks the move's signature, and says in `report` what was found. Returns
// that in a few words, or none if it is unsigned.
std::string ReportSignature(const v1::Move& move, const Trust& trust,
                            report::Move& report) {
  if (move.signature().empty()) {
    report.set_signature("none");
    return "";
  }
  const absl::StatusOr<Move> parsed = FromProto(move);
  const std::optional<PublicKey> key = PublicKey::ClaimedBy(move.signature());
  if (!parsed.ok() || !key || !key->Signed(*parsed, move.signature())) {
    report.set_signature("invalid");
    return "INVALID";
  }
  report.set_signer(key->Hex());
  report.set_signature(trust.contains(*key) ? "trusted" : "valid");
  return DescribeKey(*key, trust);
}

}  // namespace

void MoveFlags::Declare(Flags& flags) {
  flags.app()
      .add_option("-m,--message", message, "Why, for the log")
      ->type_name("TEXT");
  flags.Word("--if-at REF", if_at, "Move only if the channel is at this ref");
  flags.Count("--after N", after, "After a restore: number the move past this",
              kMaxSkipTarget - 1);
  flags.Word("--sign KEY", sign, "Sign the move with the key in this file");
  // It does not repeat: given two, a server could choose between them.
  flags
      .Word("--vouch ID", vouch,
            "Build on this release, though no trusted key signed it.\n"
            "Give only an id that 'publish --take-over' printed")
      ->needs("--sign");
  flags
      .Switch("--unsigned", allow_unsigned,
              "Move a signed channel without signing")
      ->excludes("--sign");
}

CLI::Option* MoveFlags::DeclareTakeOver(Flags& flags) {
  return flags.Switch("--take-over", take_over,
                      "Use nothing of the channel's current release");
}

void MoveFlags::DeclareWait(Flags& flags) {
  flags.Switch(
      "--wait", wait,
      "Return when the hosts with processes on the channel have the release");
  flags
      .Value("--timeout TIME", timeout, ParseLengthOfTime,
             "Then name the hosts that do not (default: 1m)")
      ->needs("--wait");
}

absl::StatusOr<MoveOptions> MoveFlags::For(const Context& context,
                                           const std::string& channel,
                                           v1::Move::Action action) const {
  ASSIGN_OR_RETURN(const ChannelName name, ChannelName::Parse(channel));
  MoveOptions options{.channel = name,
                      .action = action,
                      .message = message,
                      .after = after,
                      .take_over = take_over,
                      .allow_unsigned = allow_unsigned};
  if (!sign.empty()) {
    ASSIGN_OR_RETURN(const SecretKey key, ReadSecretKey(sign));
    ASSIGN_OR_RETURN(VerifierOptions view,
                     SignersView(context, *this, key.public_key()));
    options.key = key;
    options.verifier = std::make_shared<Verifier>(std::move(view));
  }
  if (!if_at.empty()) {
    ASSIGN_OR_RETURN(options.if_at, Ref::Parse(if_at));
  }
  return options;
}

absl::Status CheckHeadIsSigned(const MoveOptions& options,
                               const Resolved& head) {
  if (!options.key || !head.move || head.signer) return absl::OkStatus();
  return PermissionDenied(
      head.move->Ref() +
      " is not signed by a trusted key, and --vouch is only for the release to "
      "move to; check the head and sign it first, with 'modcast reissue'");
}

absl::Status NoSuchChannel(const MoveOptions& options) {
  return NotFound("there is no channel '" + options.channel.str() + "'");
}

absl::Status SayMoveChanges(const Context& context, Server& server,
                            const Resolved& before, const MoveOutcome& outcome,
                            ReleasePtr likely) {
  if (context.json) return absl::OkStatus();
  const ChannelState& state = outcome.move.state;
  const Digest& id = state.canary ? state.canary->release : state.release;
  if (!likely || likely->id() != id) {
    const Ref ref(id);
    ASSIGN_OR_RETURN(const Resolved now,
                     Resolve(server, ref, {.known = before.release}));
    likely = now.release;
  }
  ASSIGN_OR_RETURN(const auto changes,
                   ListChanges(before.release.get(), *likely, nullptr));
  SayChanges(changes);
  return absl::OkStatus();
}

absl::Status FinishMove(const Context& context, Server& server,
                        const MoveFlags& flags, const MoveOutcome& outcome,
                        absl::string_view remark) {
  ReportOutcome(context, outcome, remark);
  if (!flags.wait) return absl::OkStatus();
  return WaitForHosts(server, outcome.move, flags.timeout);
}

report::Move ReportState(const v1::Move& move) {
  report::Move report;
  report.set_channel(move.channel());
  report.set_generation(move.generation());
  report.set_release(move.release());
  if (move.canary_percent() > 0) {
    report.set_canary_release(move.canary_release());
    report.set_canary_percent(move.canary_percent());
  }
  return report;
}

std::string DescribeState(const report::Move& move) {
  std::string text = ShortId(move.release());
  if (move.has_canary_release()) {
    absl::StrAppend(&text, ", ", move.canary_percent(), "% on ",
                    ShortId(move.canary_release()));
  }
  return move.yanked() ? text + " (yanked)" : text;
}

void PrintMoves(const std::vector<v1::Move>& moves, const Trust& trust,
                bool json) {
  Rows rows = {{"REF", "RELEASE", "TIME", "ACTION", "BY", "SIGNER", "MESSAGE"}};
  bool any_signed = false;
  for (const v1::Move& move : moves) {
    report::Move report = ReportState(move);
    report.set_action(ActionName(move.action()));
    report.set_time(FormatUtc(FromProto(move.time())));
    report.set_identity(move.identity());
    report.set_message(move.message());
    report.set_yanked(move.yanked());
    const std::string signer = ReportSignature(move, trust, report);
    any_signed |= !signer.empty();
    if (json) {
      PrintJson(report);
    } else {
      rows.push_back({absl::StrCat(move.channel(), "@", move.generation()),
                      DescribeState(report), report.time(), report.action(),
                      move.identity(), signer.empty() ? "-" : signer,
                      move.message().substr(0, move.message().find('\n'))});
    }
  }
  if (json) return;
  if (!any_signed) {
    for (std::vector<std::string>& row : rows) row.erase(row.end() - 2);
  }
  if (rows.size() == 1) {
    Say("There are no channels yet; 'modcast publish' makes one");
  } else {
    PrintTable(rows);
  }
}

}  // namespace modcast
