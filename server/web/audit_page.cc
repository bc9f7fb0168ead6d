#include <array>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "proto/conversions.h"
#include "reports/audit.h"
#include "server/audit/search.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

constexpr int kRecordsShown = 100;

absl::StatusOr<v1::SearchRequest> SearchFor(const HttpRequest& http,
                                            const Query& query) {
  v1::SearchRequest request;
  ASSIGN_OR_RETURN(
      *request.mutable_filter(),
      ParseAuditQuery({query.begin(), query.end()}, absl::UTCTimeZone()));
  if (int64_t before = 0; absl::SimpleAtoi(http.Parameter("before"), &before)) {
    request.set_after(before);
  }
  request.set_newest_first(true);
  request.set_limit(kRecordsShown + 1);  // One more shows that there are more.
  return request;
}

Html What(const AuditRow& row, const ModuleSet* set) {
  if (row.modules.empty()) return Name(row.detail);
  Html names = Name(absl::StrJoin(set->names(), ", "));
  if (set->names().size() > 3) {
    names = Html::Format("<details><summary>{}</summary>{}</details>",
                         Name(row.modules), names);
  }
  return Html::Format(R"({} <span class="muted">{}</span>)", names,
                      Name(row.detail));
}

Html KindBadge(const v1::Record& record) {
  const std::string& kind = record.kind();
  const bool bad = kind == "denied" || kind == "gap" || kind == "yank" ||
                   kind == "swap-failed";
  const bool odd =
      kind == "shadowed" || kind == "rollback" || kind == "restart-required";
  return Badge(kind, bad ? "bad" : odd ? "warn" : "plain");
}

absl::StatusOr<Html> Results(const Visit& visit, Query query) {
  Store& store = visit.services.store;
  ASSIGN_OR_RETURN(const v1::SearchRequest request,
                   SearchFor(visit.request, query));
  ASSIGN_OR_RETURN(
      const auto search,
      AuditSearch::Start(store, request, visit.services.host_timeout));
  std::vector<v1::SearchResponse::Entry> entries;
  while (true) {
    ASSIGN_OR_RETURN(const v1::SearchResponse page, search->NextPage());
    if (page.entries().empty()) break;
    entries.insert(entries.end(), page.entries().begin(), page.entries().end());
  }
  Table table({"Time (UTC)", "Kind", "Source", "Host", "Who", "Process",
               "Release", "What"});
  for (const auto& entry :
       absl::MakeConstSpan(entries).subspan(0, kRecordsShown)) {
    const v1::Record& record = entry.record();
    std::shared_ptr<const ModuleSet> set;
    if (const auto digest = Digest::FromBytes(record.modules()); digest.ok()) {
      ASSIGN_OR_RETURN(set, store.audit_log().Set(*digest));
    }
    const AuditRow row(record, set.get(), request.filter().module());
    Html process = Name(record.program());
    if (record.pid() != 0)
      process.Append(R"( <span class="muted">{}</span>)", record.pid());
    if (entry.state() == v1::RUNNING)
      process.Append(" {}", Badge("running", "good"));
    if (entry.state() == v1::INCOMPLETE)
      process.Append(" {}", Badge("incomplete", "warn"));
    table.AddRow(
        Html::Format(
            "<time>{}</time>",
            absl::FormatTime("%Y-%m-%d %H:%M:%S", FromProto(record.time()),
                             absl::UTCTimeZone())),
        KindBadge(record), row.source,
        Html::Format(R"(<span title="{}">{}</span>)", record.peer(),
                     Name(row.host)),
        Name(record.user().empty()
                 ? record.identity()
                 : absl::StrCat(record.user(), " (", record.identity(), ")")),
        process, ReleaseLink(record.release()), What(row, set.get()));
  }
  Html results = table.Render("No record matches.");
  if (std::ssize(entries) > kRecordsShown) {
    query.emplace_back(
        "before", absl::StrCat(entries[kRecordsShown - 1].record().sequence()));
    results.Append(R"(<p class="more">{}</p>)",
                   Link(Url("/audit", query), "Older records"));
  }
  return results;
}

}  // namespace

absl::StatusOr<Page> AuditPage(const Visit& visit) {
  Query query;
  Html inputs;
  for (const AuditFilter& field : kAuditFilters) {
    query.emplace_back(field.name, visit.request.Parameter(field.name));
    inputs.Append(
        R"(<label>{} <input name="{}" value="{}" placeholder="{}"></label>)",
        field.label, field.name, query.back().second, field.placeholder);
  }
  Page page{
      "Audit",
      Section(
          "Search",
          Html::Format(
              R"(<form class="search" action="/audit">{}<button>Search</button></form>)",
              inputs))};
  const absl::StatusOr<Html> results = Results(visit, query);
  // A mistake in a field is shown beside the form that has it.
  if (absl::IsInvalidArgument(results.status()) ||
      absl::IsNotFound(results.status())) {
    page.status = 400;
    page.body.Append(R"(<p class="problem">{}</p>)",
                     Name(results.status().message()));
    return page;
  }
  RETURN_IF_ERROR(results.status());
  page.body.Append("{}", Section("Records, last received first", *results));
  return page;
}

}  // namespace modcast
