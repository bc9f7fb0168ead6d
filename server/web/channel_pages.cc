#include "absl/strings/numbers.h"
#include "server/audit/hosts.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

Html StateCell(Store& store, const ChannelState& state) {
  Html cell = ReleaseLink(state.release.Hex());
  if (absl::IsPermissionDenied(store.yanks().Check(state.release))) {
    cell.Append(" {}", Badge("yanked", "bad"));
  }
  if (state.canary) {
    cell.Append(" {} {}",
                Badge(absl::StrCat(state.canary->percent, "% on"), "warn"),
                ReleaseLink(state.canary->release.Hex()));
  }
  return cell;
}

// How many of a channel's running processes are where it now says.
Html Rollout(const std::string& channel, const std::vector<v1::Host>& hosts) {
  int running = 0;
  int current = 0;
  for (const v1::Host& host : hosts) {
    for (const v1::Host::Process& process : host.processes()) {
      if (process.ref() != channel || process.state() != v1::RUNNING) continue;
      ++running;
      current += !process.behind();
    }
  }
  if (running == 0)
    return Html::Format(R"(<span class="muted">none running</span>)");
  return Html::Format(R"(<progress max="{}" value="{}"></progress> {} of {})",
                      running, current, current, running);
}

}  // namespace

absl::StatusOr<Page> OverviewPage(const Visit& visit) {
  Store& store = visit.services.store;
  ASSIGN_OR_RETURN(const std::vector<MoveRecord> heads,
                   store.channels().Heads());
  ASSIGN_OR_RETURN(const auto hosts,
                   DescribeHosts(store, visit.services.host_timeout));
  Table channels(
      {"Channel", "#Move", "Release", "Up to date", "Moved", "By", "Message"});
  for (const MoveRecord& head : heads) {
    const std::string& name = head.move.channel.str();
    channels.AddRow(ChannelLink(name), head.move.generation,
                    StateCell(store, head.move.state), Rollout(name, hosts),
                    Ago(head.time), Name(head.identity), Name(head.message));
  }
  const std::string range = visit.request.Parameter("range");
  ASSIGN_OR_RETURN(const Html chart,
                   ImportChart(store, range.empty() ? "1h" : range));
  return Page{
      "Overview",
      Html::Format(
          "{}{}{}",
          Section("Channels", channels.Render("Nothing has been published.")),
          Section("Modules imported", chart),
          Section("Running now", FleetByRelease(hosts)))};
}

absl::StatusOr<Page> ChannelPage(const Visit& visit) {
  constexpr int64_t kMovesShown = 100;
  Store& store = visit.services.store;
  ASSIGN_OR_RETURN(const auto channel,
                   ChannelName::Parse(visit.request.Parameter("name")));
  ASSIGN_OR_RETURN(const MoveRecord last, store.channels().Find(channel, 0));
  int64_t newest = 0;
  if (!absl::SimpleAtoi(visit.request.Parameter("from"), &newest))
    newest = last.move.generation;
  ASSIGN_OR_RETURN(const auto moves,
                   store.channels().History(channel, newest, kMovesShown + 1));

  Table table({"#Move", "Release", "", "Action", "Moved", "By", "Message"});
  for (int64_t i = 0; i < std::min(std::ssize(moves), kMovesShown); ++i) {
    const MoveRecord& record = moves[i];
    Html changes;
    if (i + 1 < std::ssize(moves)) {
      changes =
          Link(Url("/diff", {{"old", moves[i + 1].move.state.release.Hex()},
                             {"new", record.NewestRelease().Hex()}}),
               "changes");
    }
    table.AddRow(
        record.move.generation, StateCell(store, record.move.state), changes,
        Badge(record.action, record.action == "rollback" ? "warn" : "plain"),
        Ago(record.time), Name(record.identity), Name(record.message));
  }
  Html history = table.Render("There are no moves this old.");
  if (std::ssize(moves) > kMovesShown) {
    history.Append(
        R"(<p class="more">{}</p>)",
        Link(Url("/channel",
                 {{"name", channel.str()},
                  {"from", absl::StrCat(moves.back().move.generation)}}),
             "Older moves"));
  }
  return Page{"Channel " + channel.str(), Section("History", history)};
}

}  // namespace modcast
