#ifndef MODCAST_SERVER_STORE_SQL_H_
#define MODCAST_SERVER_STORE_SQL_H_

// The thin driver that the store's SQL runs on. The store keeps to the SQL
// that SQLite and PostgreSQL share, with parameters written $1, $2, ...

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "base/file.h"

namespace modcast::sql {

struct Blob {
  absl::string_view bytes;
};

// NULL, BIGINT, TEXT or BLOB.
using Value = std::variant<std::monostate, int64_t, absl::string_view, Blob>;
using Parameters = std::initializer_list<Value>;

// One row of a result. What it returns is valid only while it is being visited.
class Row {
 public:
  virtual ~Row() = default;

  virtual bool IsNull(int column) const = 0;
  virtual int64_t Integer(int column) const = 0;
  // Of a TEXT or BLOB column; empty for NULL.
  virtual absl::string_view Bytes(int column) const = 0;

  std::string String(int column) const { return std::string(Bytes(column)); }
};

// An open transaction, for one thread.
class Transaction {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;

  virtual ~Transaction() = default;

  // `visit` must not run statements of its own.
  virtual absl::Status Query(absl::string_view statement, Parameters parameters,
                             Visitor visit) = 0;
  // Runs several statements that have no parameters.
  virtual absl::Status ExecuteScript(const std::string& script) = 0;

  absl::Status Execute(absl::string_view statement, Parameters parameters) {
    return Query(statement, parameters,
                 [](const Row&) { return absl::OkStatus(); });
  }

  // The first column of the only row; nothing if there is no row.
  absl::StatusOr<std::optional<int64_t>> QueryInteger(
      absl::string_view statement, Parameters parameters) {
    std::optional<int64_t> value;
    RETURN_IF_ERROR(Query(statement, parameters, [&](const Row& row) {
      value = row.Integer(0);
      return absl::OkStatus();
    }));
    return value;
  }
};

// Thread-safe. Unavailable if the database stays busy or is away.
class Database {
 public:
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;

  virtual ~Database() = default;

  // Runs `body` on a snapshot that has every write that returned before.
  virtual absl::Status Read(Body body) = 0;
  // Commits if `body` returns OK, and else rolls back. What was committed is on
  // disk before this returns.
  virtual absl::Status Write(Body body) = 0;

  // A consistent copy of all of it, in a file that has no name.
  virtual absl::StatusOr<File> Snapshot() = 0;

  // One statement, in a snapshot of its own.
  absl::Status Query(absl::string_view statement, Parameters parameters,
                     Transaction::Visitor visit) {
    return Read([&](Transaction& txn) {
      return txn.Query(statement, parameters, visit);
    });
  }
};

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_STORE_SQL_H_
