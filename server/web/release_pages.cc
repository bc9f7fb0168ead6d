#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/line_diff.h"
#include "base/text.h"
#include "release/difference.h"
#include "release/lookup.h"
#include "release/patterns.h"
#include "release/validation.h"
#include "server/audit/fetch_records.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

absl::StatusOr<ReleasePtr> ReleaseAt(const Visit& visit,
                                     const std::string& parameter) {
  return visit.services.store.ResolveWithFiles(
      visit.request.Parameter(parameter));
}

std::string PathUrl(const Release& release, absl::string_view path) {
  return Url("/release",
             {{"ref", release.id().Hex()}, {"path", std::string(path)}});
}

// As much of a file as a page shows, and one byte more. Reading it is a fetch.
absl::StatusOr<std::string> ReadStart(const Visit& visit,
                                      const Release& release,
                                      absl::string_view path,
                                      const std::optional<Node>& node) {
  if (!node || !node->is_file()) return node ? "-> " + node->target + "\n" : "";
  if (!visit.identity.Has(Permission::kAdmin)) {
    RETURN_IF_ERROR(visit.services.store.yanks().Check(release.id()));
  }
  NewRecord fetch = FileFetchRecord({.kind = "fetch",
                                     .identity = visit.identity.name,
                                     .peer = visit.request.peer,
                                     .program = "dashboard"},
                                    release, "", std::string(path));
  visit.services.audit_writer.Add(std::move(fetch));
  std::string text;
  RETURN_IF_ERROR(visit.services.store.blobs().Read(
      node->digest, 0, std::min<uint64_t>(node->size, kMaxDiffSize + 1), text));
  return text;
}

std::string VisibleLine(absl::string_view line) {
  std::string shown;
  absl::string_view separator;
  for (const absl::string_view piece :
       absl::StrSplit(absl::StripSuffix(line, "\r"), '\t')) {
    absl::StrAppend(&shown, std::exchange(separator, "\t"), Printable(piece));
  }
  return shown;
}

absl::StatusOr<Html> SourceView(const Visit& visit, const Release& release,
                                const std::string& path, const Node& file) {
  ASSIGN_OR_RETURN(const std::string text,
                   ReadStart(visit, release, path, file));
  Html view = Html::Format(
      R"(<p class="facts">{} &middot; <span class="id">{}</span> &middot; {}</p>)",
      FormatBytes(file.size), file.digest.Hex(),
      Link(Url("/audit", {{"digest", file.digest.Hex()}}),
           "Who used this file"));
  if (text.size() > kMaxDiffSize || absl::StrContains(text, '\0')) {
    view.Append(
        R"(<p class="empty">This file is binary, or too large to show.</p>)");
    return view;
  }
  Html lines;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripSuffix(text, "\n"), '\n')) {
    ++number;
    lines.Append(R"(<div id="L{}"><a href="#L{}">{}</a><code>{}</code></div>)",
                 number, number, number, VisibleLine(line));
  }
  view.Append(R"(<div class="source">{}</div>)", lines);
  return view;
}

Html Breadcrumbs(const Release& release, const std::string& path) {
  Html crumbs = Link(PathUrl(release, "."), "site-packages");
  std::string prefix;
  for (const absl::string_view part :
       absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == ".") continue;
    prefix = JoinPath(prefix, part);
    crumbs.Append(" / {}", Link(PathUrl(release, prefix), part));
  }
  return Html::Format(R"(<h2 class="crumbs">{}</h2>)", crumbs);
}

absl::StatusOr<Html> PathView(const Visit& visit, const Release& release,
                              const std::string& path) {
  ASSIGN_OR_RETURN(const auto entries,
                   ListPath(release, path, /*recursive=*/false,
                            visit.services.store.releases()));
  if (const auto it = entries.find(path);
      it != entries.end() && it->second.is_file()) {
    return SourceView(visit, release, path, it->second);
  }
  Table table({"Name", "#Size"});
  for (const auto& [child, node] : entries) {
    const std::string name = child.substr(child.rfind('/') + 1);
    table.AddRow(node.is_symlink()
                     ? Name(absl::StrCat(name, " -> ", node.target))
                     : Link(PathUrl(release, child),
                            name + (node.is_directory() ? "/" : "")),
                 FormatBytes(node.size));
  }
  return table.Render("This directory is empty.");
}

Html DistributionTable(const Release& release) {
  Table table({"Distribution", "Version", "For", "Provides", "#Size", ""});
  for (const Distribution& distribution : release.distributions()) {
    Html entries;
    for (const std::string& entry : distribution.entries) {
      entries.Append("{} ", Link(PathUrl(release, entry), entry));
    }
    const DistributionPattern pattern{distribution.name, distribution.version};
    table.AddRow(
        Name(distribution.name), Name(distribution.version),
        Name(distribution.tags.empty() ? "" : distribution.tags.back()),
        entries, FormatBytes(distribution.files.size),
        Link(Url("/audit", {{"distribution", pattern.ToString()}}), "audit"));
  }
  return table.Render("This release is empty.");
}

Html CompareForm(const std::string& before, const std::string& after) {
  return Html::Format(
      R"(<form action="/diff"><label>From <input name="old" value="{}" placeholder="prod" required>)"
      R"(</label><label>To <input name="new" value="{}" placeholder="staging" required></label>)"
      "<button>Compare</button></form>",
      before, after);
}

Html ChangeBadge(bool before, bool after) {
  if (before && after) return Badge("changed", "warn");
  return after ? Badge("added", "good") : Badge("removed", "bad");
}

absl::StatusOr<Html> Patch(const Visit& visit, const Release& before,
                           const Release& after, const FileChange& change) {
  const absl::string_view path = DisplayPath(change.path);
  ASSIGN_OR_RETURN(const std::string then,
                   ReadStart(visit, before, path, change.before));
  ASSIGN_OR_RETURN(const std::string now,
                   ReadStart(visit, after, path, change.after));
  const std::string hunks = UnifiedDiff(then, now);
  Html lines;
  for (const absl::string_view line :
       absl::StrSplit(hunks, '\n', absl::SkipEmpty())) {
    const char* kind = line[0] == '+'   ? "added"
                       : line[0] == '-' ? "removed"
                                        : "";
    lines.Append(R"(<div class="{}"><code>{}</code></div>)",
                 line[0] == '@' ? "hunk" : kind, VisibleLine(line));
  }
  return Html::Format(R"(<div class="source">{}</div>)", lines);
}

}  // namespace

absl::StatusOr<Page> ReleasePage(const Visit& visit) {
  ASSIGN_OR_RETURN(const ReleasePtr release, ReleaseAt(visit, "ref"));
  Page page{.title = "Release " + release->id().ShortHex()};
  if (const absl::Status yank =
          visit.services.store.yanks().Check(release->id());
      !yank.ok()) {
    page.body.Append(R"(<p class="problem">{}</p>)", yank.message());
  }
  if (const std::string path = visit.request.Parameter("path"); !path.empty()) {
    ASSIGN_OR_RETURN(const Html view, PathView(visit, *release, path));
    page.body.Append("<section>{}{}</section>", Breadcrumbs(*release, path),
                     view);
    return page;
  }
  page.body.Append(
      R"(<p class="facts"><span class="id">{}</span> &middot; {} &middot; {}</p>{}{})",
      release->id().Hex(), Link(PathUrl(*release, "."), "Files"),
      Link(Url("/audit", {{"release", release->id().Hex()}}), "Audit"),
      Section(Plural(release->distributions().size(), "distribution"),
              DistributionTable(*release)),
      Section("Compare", CompareForm("", release->id().ShortHex())));
  return page;
}

absl::StatusOr<Page> DiffPage(const Visit& visit) {
  constexpr int kPatchesShown = 20;
  const HttpRequest& request = visit.request;
  Page page{"Compare",
            Section("Releases", CompareForm(request.Parameter("old"),
                                            request.Parameter("new")))};
  if (request.Parameter("old").empty() || request.Parameter("new").empty())
    return page;
  ASSIGN_OR_RETURN(const ReleasePtr before, ReleaseAt(visit, "old"));
  ASSIGN_OR_RETURN(const ReleasePtr after, ReleaseAt(visit, "new"));
  const std::string only = request.Parameter("path");

  Table distributions({"Distribution", "Change", "From", "To"});
  Html files;
  int patches = 0;
  for (const auto& [then, now] : CompareReleases(before.get(), *after)) {
    distributions.AddRow(Name((now ? now : then)->name),
                         ChangeBadge(then != nullptr, now != nullptr),
                         Name(then ? then->version : ""),
                         Name(now ? now->version : ""));
    if (!then || !now) continue;
    ASSIGN_OR_RETURN(
        const auto changes,
        CompareTrees(then->files, now->files, visit.services.store.releases()));
    for (const FileChange& change : changes) {
      const std::string path(DisplayPath(change.path));
      if (!only.empty() && path != only) continue;
      files.Append(
          "<h3>{} {}</h3>",
          ChangeBadge(change.before.has_value(), change.after.has_value()),
          Link(Url("/diff", {{"old", before->id().Hex()},
                             {"new", after->id().Hex()},
                             {"path", path}}),
               path));
      if (++patches > kPatchesShown) continue;
      ASSIGN_OR_RETURN(const Html patch, Patch(visit, *before, *after, change));
      files.Append("{}", patch);
    }
  }
  page.body.Append("{}",
                   Section("Distributions",
                           distributions.Render("The releases are the same.")));
  if (patches > 0)
    page.body.Append("{}", Section(Plural(patches, "file"), files));
  return page;
}

}  // namespace modcast
