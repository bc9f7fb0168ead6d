#ifndef MODCAST_SERVER_WEB_WIDGETS_H_
#define MODCAST_SERVER_WEB_WIDGETS_H_

#include <initializer_list>
#include <string>

#include "absl/time/time.h"
#include "server/web/html.h"

namespace modcast {

class Table {
 public:
  // A heading that starts with '#' is that of a column of numbers.
  Table(std::initializer_list<absl::string_view> headings)
      : headings_(headings) {}

  template <typename... Cells>
  void AddRow(const Cells&... cells) {
    AddCells({Html::From(cells)...});
  }

  // `if_empty` stands in for a table with no rows.
  Html Render(absl::string_view if_empty) const;

 private:
  void AddCells(std::initializer_list<Html> cells);

  std::vector<absl::string_view> headings_;
  Html rows_;
};

Html Section(absl::string_view title, const Html& content);
Html Link(const std::string& url, absl::string_view text);
// `tone` is "good", "warn", "bad" or "plain".
Html Badge(absl::string_view text, absl::string_view tone);
// Text that others wrote, with its control characters shown.
Html Name(absl::string_view text);

// Nothing for "".
Html ReleaseLink(const std::string& hex);
Html ChannelLink(const std::string& channel);
// "5 min ago", with the time itself as its tooltip.
Html Ago(absl::Time time);

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_WIDGETS_H_
