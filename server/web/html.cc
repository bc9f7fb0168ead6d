#include "server/web/html.h"

#include <event2/http.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace modcast {

Html Html::From(const absl::AlphaNum& text) {
  Html html;
  html.markup_ = absl::StrReplaceAll(text.Piece(), {{"&", "&amp;"},
                                                    {"<", "&lt;"},
                                                    {">", "&gt;"},
                                                    {"\"", "&quot;"},
                                                    {"'", "&#39;"}});
  return html;
}

Html Html::Fill(absl::string_view pattern,
                std::initializer_list<Html> arguments) {
  Html html;
  const Html* next = arguments.begin();
  for (const absl::string_view piece : absl::StrSplit(pattern, "{}")) {
    absl::StrAppend(&html.markup_, piece);
    if (next != arguments.end()) html.markup_ += (next++)->markup_;
  }
  return html;
}

std::string Url(absl::string_view path, const Query& query) {
  std::string url(path);
  absl::string_view separator = "?";
  for (const auto& [name, value] : query) {
    if (value.empty()) continue;
    const std::unique_ptr<char, decltype(&std::free)> encoded(
        evhttp_uriencode(value.data(), std::ssize(value), /*space_to_plus=*/0),
        std::free);
    absl::StrAppend(&url, std::exchange(separator, "&"), name, "=",
                    encoded.get());
  }
  return url;
}

}  // namespace modcast
