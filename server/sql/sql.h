#ifndef MODCAST_SERVER_SQL_SQL_H_
#define MODCAST_SERVER_SQL_SQL_H_

// The thin driver that the store's SQL runs on. The store keeps to the SQL
// that SQLite and PostgreSQL share, with parameters written $1, $2, ...

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/file.h"

namespace modcast::sql {

struct Blob {
  absl::string_view bytes;
};

// NULL, BIGINT, TEXT or BLOB.
using Value = std::variant<std::monostate, int64_t, absl::string_view, Blob>;
using Parameters = absl::Span<const Value>;
using ParameterSets = std::vector<std::vector<Value>>;

// InvalidArgument for text with a NUL. PostgreSQL cannot hold that, so no store
// does.
inline absl::Status CheckTexts(Parameters parameters) {
  for (const Value& value : parameters) {
    const auto* text = std::get_if<absl::string_view>(&value);
    if (text != nullptr && text->find('\0') != absl::string_view::npos) {
      return Invalid("text must not have a NUL character");
    }
  }
  return absl::OkStatus();
}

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

// What runs queries: a transaction, or a database.
class Querier {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const Row&)>;
  using EachVisitor = absl::FunctionRef<absl::Status(size_t set, const Row&)>;
  template <typename T>
  using RowReader = absl::FunctionRef<absl::StatusOr<T>(const Row&)>;

  virtual ~Querier() = default;

  // `visit` must not run statements of its own.
  virtual absl::Status Query(absl::string_view statement, Parameters parameters,
                             Visitor visit) = 0;

  // Runs `statement` for each of `sets`, in one round trip.
  virtual absl::Status QueryEach(absl::string_view statement,
                                 const ParameterSets& sets, EachVisitor visit) {
    for (size_t i = 0; i < sets.size(); ++i) {
      RETURN_IF_ERROR(Query(statement, sets[i],
                            [&](const Row& row) { return visit(i, row); }));
    }
    return absl::OkStatus();
  }

  // What `read` makes of each row.
  template <typename T>
  absl::StatusOr<std::vector<T>> Select(absl::string_view statement,
                                        Parameters parameters,
                                        RowReader<T> read) {
    std::vector<T> values;
    RETURN_IF_ERROR(Query(statement, parameters, [&](const Row& row) {
      ASSIGN_OR_RETURN(T value, read(row));
      values.push_back(std::move(value));
      return absl::OkStatus();
    }));
    return values;
  }

  // The same for the only row; nothing if there is no row.
  template <typename T>
  absl::StatusOr<std::optional<T>> SelectOne(absl::string_view statement,
                                             Parameters parameters,
                                             RowReader<T> read) {
    ASSIGN_OR_RETURN(auto values, Select(statement, parameters, read));
    if (values.empty()) return std::nullopt;
    return std::move(values.back());
  }

  // The same for that row's first column.
  absl::StatusOr<std::optional<int64_t>> QueryInteger(
      absl::string_view statement, Parameters parameters) {
    return SelectOne<int64_t>(statement, parameters,
                              [](const Row& row) { return row.Integer(0); });
  }
};

// An open transaction, for one thread. The database may be across a network,
// where each query costs a round trip. The defaults suit one that is not.
class Transaction : public Querier {
 public:
  // Runs several statements that have no parameters.
  virtual absl::Status ExecuteScript(const std::string& script) = 0;

  // For a result that may not fit in memory.
  virtual absl::Status Scan(absl::string_view statement, Visitor visit) {
    return Query(statement, {}, visit);
  }

  // Costs no round trip, so its error may come from a later call, or the
  // commit.
  virtual absl::Status Execute(absl::string_view statement,
                               Parameters parameters) {
    return Query(statement, parameters,
                 [](const Row&) { return absl::OkStatus(); });
  }

  // Waits for any other writer that has called this. It needs no table.
  virtual absl::Status LockSchema() { return absl::OkStatus(); }
  // Has the commit wake the listeners of all servers.
  virtual absl::Status Announce() { return absl::OkStatus(); }
};

// Thread-safe. Unavailable if the database stays busy or is away.
class Database : public Querier {
 public:
  using Body = absl::FunctionRef<absl::Status(Transaction&)>;

  // Runs `body` on a snapshot that has every write that returned before.
  virtual absl::Status Read(Body body) = 0;
  // Commits if `body` returns OK, and else rolls back. What was committed is on
  // disk before this returns; after Unavailable, it may have been committed.
  //
  // Writers may run at once. Each statement then sees all that was committed
  // before it, and a changed row is locked until the commit. A writer that
  // loses a race runs `body` again, so that must start afresh each time.
  // Aborted if it would break a foreign key.
  virtual absl::Status Write(Body body) = 0;

  // A consistent copy of all of it, in a file that has no name.
  virtual absl::StatusOr<File> Snapshot() = 0;

  // One statement, in a snapshot of its own. It never queues behind Read()s.
  absl::Status Query(absl::string_view statement, Parameters parameters,
                     Visitor visit) override {
    return Read([&](Transaction& txn) {
      return txn.Query(statement, parameters, visit);
    });
  }

  // For each of `sets`, in one snapshot. With one set, it is a Query().
  absl::Status QueryEach(absl::string_view statement, const ParameterSets& sets,
                         EachVisitor visit) override {
    if (sets.size() == 1) {
      return Query(statement, sets[0],
                   [&](const Row& row) { return visit(0, row); });
    }
    return Read([&](Transaction& txn) {
      return txn.QueryEach(statement, sets, visit);
    });
  }

  // A read that began after this has all that was ever announced. Nothing if
  // that cannot be known without asking: other servers share the database, or
  // an announcement is being committed.
  virtual std::optional<std::chrono::steady_clock::time_point> QuietSince()
      const {
    return std::nullopt;
  }

  // Where servers share the database: has `listener`, which must be quick,
  // called after announcements. Some may be missed. Null removes it.
  virtual void SetListener(std::function<void()> /*listener*/) {}
};

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_SQL_SQL_H_
