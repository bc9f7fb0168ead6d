#ifndef MODCAST_SERVER_WEB_HTML_H_
#define MODCAST_SERVER_WEB_HTML_H_

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace modcast {

// Markup. Only a string literal becomes markup as it is; all else is escaped on
// the way in, for an element's content or a quoted attribute.
class Html {
 public:
  Html() = default;

  // `pattern` with each "{}" replaced by the next argument.
  template <size_t N, typename... Arguments>
  static Html Format(const char (&pattern)[N], const Arguments&... arguments) {
    return Fill(pattern, {From(arguments)...});
  }

  static Html From(const Html& markup) { return markup; }
  static Html From(const absl::AlphaNum& text);

  template <size_t N, typename... Arguments>
  void Append(const char (&pattern)[N], const Arguments&... arguments) {
    markup_ += Format(pattern, arguments...).markup_;
  }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  static Html Fill(absl::string_view pattern,
                   std::initializer_list<Html> arguments);

  std::string markup_;
};

using Query = std::vector<std::pair<std::string, std::string>>;

// "/path?name=value". Pairs with an empty value are left out.
std::string Url(absl::string_view path, const Query& query);

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_HTML_H_
