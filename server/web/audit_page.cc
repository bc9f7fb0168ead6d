#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/times.h"
#include "proto/audit_conversions.h"
#include "proto/conversions.h"
#include "server/audit/search.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

constexpr int kRecordsShown = 100;

struct Field {
  const char* name;
  const char* label;
  const char* example;
};

constexpr auto kFields =
    std::to_array<Field>({{"module", "Module", "mylib.*"},
                          {"distribution", "Distribution", "numpy==2.4.6"},
                          {"digest", "File digest", ""},
                          {"release", "Release", "prod@41"},
                          {"kind", "Kind", "import"},
                          {"host", "Host", ""},
                          {"user", "User", ""},
                          {"identity", "Token's name", ""},
                          {"since", "Since (UTC)", "2h"},
                          {"until", "Until (UTC)", "2027-01-02"}});

absl::StatusOr<v1::SearchRequest> SearchFor(const HttpRequest& http) {
  v1::SearchRequest request;
  v1::SearchRequest::Filter& filter = *request.mutable_filter();
  filter.set_module(http.Parameter("module"));
  filter.set_distribution(http.Parameter("distribution"));
  filter.set_digest(http.Parameter("digest"));
  filter.set_release(http.Parameter("release"));
  filter.set_kind(http.Parameter("kind"));
  filter.set_host(http.Parameter("host"));
  filter.set_user(http.Parameter("user"));
  filter.set_identity(http.Parameter("identity"));
  RETURN_IF_ERROR(SetTimeRange(Trim(http.Parameter("since")),
                               Trim(http.Parameter("until")),
                               absl::UTCTimeZone(), filter));
  if (int64_t before = 0; absl::SimpleAtoi(http.Parameter("before"), &before)) {
    request.set_after(before);
  }
  request.set_newest_first(true);
  request.set_limit(kRecordsShown + 1);  // One more shows that there are more.
  return request;
}

Html What(const v1::Record& record, const ModuleSet* set,
          const std::string& glob) {
  Html what = Name(SourceOf(record.kind(), record.identity()) == "host"
                       ? record.detail()
                       : absl::StrCat(record.ref(), " ", record.detail()));
  if (set == nullptr || !IsToldByHosts(record.kind())) return what;
  const Html all = Name(absl::StrJoin(set->names(), ", "));
  const Html names =
      set->names().size() <= 3
          ? all
          : Html::Format("<details><summary>{}</summary>{}</details>",
                         Name(Abridge(glob.empty() ? set->TopLevel()
                                                   : set->Matching(glob))),
                         all);
  return Html::Format(R"({} <span class="muted">{}</span>)", names, what);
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
  ASSIGN_OR_RETURN(const v1::SearchRequest request, SearchFor(visit.request));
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
        KindBadge(record), SourceOf(record.kind(), record.identity()),
        Html::Format(
            R"(<span title="{}">{}</span>)", record.peer(),
            Name(record.host().empty() ? record.peer() : record.host())),
        Name(record.user().empty()
                 ? record.identity()
                 : absl::StrCat(record.user(), " (", record.identity(), ")")),
        process, ReleaseLink(record.release()),
        What(record, set.get(), std::string(Trim(request.filter().module()))));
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
  for (const Field& field : kFields) {
    query.emplace_back(field.name, visit.request.Parameter(field.name));
    inputs.Append(
        R"(<label>{} <input name="{}" value="{}" placeholder="{}"></label>)",
        field.label, field.name, query.back().second, field.example);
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
