#ifndef MODCAST_CLIENT_PROTOCOL_FIELDS_H_
#define MODCAST_CLIENT_PROTOCOL_FIELDS_H_

#include <optional>
#include <string>
#include <vector>

#include "client/protocol/message.h"
#include "release/selection.h"

namespace modcast {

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
  void Put(const char* key, const Target& target);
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
  void Take(const char* key, Target& target);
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

#endif  // MODCAST_CLIENT_PROTOCOL_FIELDS_H_
