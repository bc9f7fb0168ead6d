#ifndef MODCAST_CLIENT_PROTOCOL_MESSAGE_H_
#define MODCAST_CLIENT_PROTOCOL_MESSAGE_H_

#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/status.h"

namespace modcast {

// A request to the agent, or its reply: a list of "key=value" fields, each
// ended by a NUL byte. requests.h has the fields.
class Message {
 public:
  static constexpr char kProtocol[] = "1";

  static Message Decode(absl::string_view bytes);
  // The reply that stands for an error: "error" and "reason".
  static Message Failure(const absl::Status& status);

  // Starts with this program's protocol version.
  Message() { Add("protocol", kProtocol); }

  Message& Add(std::string key, absl::string_view value);
  // One field for each variable.
  Message& Add(const std::string& key, const Environment& variables);

  // The first field with this key, or "".
  const std::string& Get(absl::string_view key) const;
  bool Has(absl::string_view key) const;
  Environment GetEnvironment(absl::string_view key) const;
  // The error that a reply stands for, or OK.
  absl::Status status() const;

  std::string Encode() const;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PROTOCOL_MESSAGE_H_
