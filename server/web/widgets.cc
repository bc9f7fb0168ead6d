#include "server/web/widgets.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "release/digest.h"

namespace modcast {
namespace {

absl::string_view ColumnClass(absl::string_view heading) {
  return absl::StartsWith(heading, "#") ? "number" : "";
}

}  // namespace

void Table::AddCells(std::initializer_list<Html> cells) {
  Html row;
  size_t column = 0;
  for (const Html& cell : cells) {
    row.Append(R"(<td class="{}">{}</td>)", ColumnClass(headings_[column++]),
               cell);
  }
  rows_.Append("<tr>{}</tr>\n", row);
}

Html Table::Render(absl::string_view if_empty) const {
  if (rows_.empty())
    return Html::Format(R"(<p class="empty">{}</p>)", if_empty);
  Html head;
  for (const absl::string_view heading : headings_) {
    head.Append(R"(<th scope="col" class="{}">{}</th>)", ColumnClass(heading),
                absl::StripPrefix(heading, "#"));
  }
  return Html::Format(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, rows_);
}

Html Section(absl::string_view title, const Html& content) {
  return Html::Format("<section><h2>{}</h2>{}</section>\n", Printable(title),
                      content);
}

Html Link(const std::string& url, absl::string_view text) {
  return Html::Format(R"(<a href="{}">{}</a>)", url, Printable(text));
}

Html Badge(absl::string_view text, absl::string_view tone) {
  return Html::Format(R"(<span class="badge {}">{}</span>)", tone,
                      Printable(text));
}

Html Name(absl::string_view text) {
  return Html::Format("<bdi>{}</bdi>", Printable(text));
}

Html ReleaseLink(const std::string& hex) {
  if (hex.empty()) return {};
  return Html::Format(R"(<a class="id" href="{}">{}</a>)",
                      Url("/release", {{"ref", hex}}), ShortId(hex));
}

Html ChannelLink(const std::string& channel) {
  return Link(Url("/channel", {{"name", channel}}), channel);
}

Html Ago(absl::Time time) {
  return Html::Format(R"(<time datetime="{}" title="{}">{}</time>)",
                      FormatUtc(time), FormatUtc(time),
                      FormatAge(absl::Now() - time));
}

}  // namespace modcast
