#ifndef MODCAST_CLIENT_PROTOCOL_MESSAGE_H_
#define MODCAST_CLIENT_PROTOCOL_MESSAGE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/status.h"
#include "release/selection.h"

namespace modcast {

// A request to the agent, or its reply: a list of "key=value" fields, each
// ended by a NUL byte. requests.h has the fields.
class Message {
 public:
  static constexpr char kProtocol[] = "2";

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

// Turns the structs of requests.h into messages, and back. Each has a method
// Fields(f) that calls f(key, member) for its members. A field must be present,
// unless it is a std::optional, a flag or an environment.

using Names = std::vector<std::string>;  // Joined by "/", which no name holds.

class FieldWriter {
 public:
  // A request leaves a false flag out. In a reply it is there, and empty.
  FieldWriter(Message& message, bool is_reply)
      : message_(message), is_reply_(is_reply) {}

  template <typename T>
  FieldWriter& operator()(const char* key, const T& value) {
    Put(key, value);
    return *this;
  }

 private:
  void Put(const char* key, bool flag);
  void Put(const char* key, uint64_t number);
  void Put(const char* key, const Digest& id) { message_.Add(key, id.Hex()); }
  void Put(const char* key, const std::string& text) {
    message_.Add(key, text);
  }
  void Put(const char* key, const Environment& all) { message_.Add(key, all); }
  void Put(const char* key, const Names& names);
  void Put(const char* key, const absl::StatusOr<Target>& target);
  template <typename T>
  void Put(const char* key, const std::optional<T>& value) {
    if (value) Put(key, *value);
  }

  Message& message_;
  const bool is_reply_;
};

class FieldReader {
 public:
  explicit FieldReader(const Message& message) : message_(message) {}

  template <typename T>
  FieldReader& operator()(const char* key, T& value) {
    Take(key, value);
    return *this;
  }

  // Names the first field that was missing or malformed.
  const absl::Status& status() const { return status_; }

 private:
  const std::string& Required(const char* key);
  void Take(const char* key, bool& flag) { flag = !message_.Get(key).empty(); }
  void Take(const char* key, uint64_t& number);
  void Take(const char* key, Digest& id);
  void Take(const char* key, std::string& text) { text = Required(key); }
  void Take(const char* key, Environment& all);
  void Take(const char* key, Names& names);
  // Four fields. A fault is kept in `target`, since not every request needs
  // it.
  void Take(const char* key, absl::StatusOr<Target>& target);
  template <typename T>
  void Take(const char* key, std::optional<T>& value) {
    if (message_.Has(key)) Take(key, value.emplace());
  }

  const Message& message_;
  absl::Status status_;
};

template <typename T>
absl::StatusOr<T> ReadFields(const Message& message) {
  T value{};
  FieldReader reader(message);
  value.Fields(reader);
  RETURN_IF_ERROR(reader.status());
  return value;
}

}  // namespace modcast

#endif  // MODCAST_CLIENT_PROTOCOL_MESSAGE_H_
