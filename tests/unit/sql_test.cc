// What the store expects of a driver, which must be the same for both.

#include "server/sql/sql.h"

#include "base/threads.h"
#include "tests/unit/fixtures.h"
#include "tests/unit/test_database.h"

namespace modcast {
namespace {

class SqlTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(database_->Write([](sql::Transaction& txn) {
      return txn.ExecuteScript(
          "CREATE TABLE t (n BIGINT PRIMARY KEY, s TEXT, b BLOB);"
          "CREATE TABLE child (n BIGINT REFERENCES t (n))");
    }));
  }

  static absl::Status Insert(sql::Transaction& txn, sql::Parameters row) {
    return txn.Execute("INSERT INTO t VALUES ($1, $2, $3)", row);
  }

  absl::Status InsertTexts(const Strings& texts) {
    return database_->Write([&](sql::Transaction& txn) -> absl::Status {
      for (int64_t i = 0; i < std::ssize(texts); ++i) {
        RETURN_IF_ERROR(Insert(txn, {i, texts[i], sql::Value()}));
      }
      return absl::OkStatus();
    });
  }

  Strings Texts() { return Select(*database_, "SELECT s FROM t ORDER BY s"); }

  const TestDatabase place_;
  const std::unique_ptr<sql::Database> database_ = place_.Open();
};

TEST_F(SqlTest, ValuesComeBackAsTheyWentIn) {
  const std::string bytes("\0\xff\\x", 4);
  ASSERT_OK(database_->Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(Insert(txn, {INT64_MIN, sql::Value(), sql::Value()}));
    RETURN_IF_ERROR(Insert(txn, {-1, absl::string_view(), sql::Blob{}}));
    return Insert(txn, {INT64_MAX, "é'\\", sql::Blob{bytes}});
  }));
  Strings rows;
  ASSERT_OK(database_->Query(
      "SELECT n, s, b, -2 FROM t ORDER BY n", {}, [&](const sql::Row& row) {
        rows.push_back(absl::StrCat(
            row.Integer(0), "|", row.IsNull(1) ? "null" : row.Bytes(1), "|",
            row.IsNull(2) ? "null" : row.Bytes(2), "|", row.Integer(3)));
        return absl::OkStatus();
      }));
  EXPECT_THAT(rows, ElementsAre("-9223372036854775808|null|null|-2", "-1|||-2",
                                "9223372036854775807|é'\\|" + bytes + "|-2"));
}

TEST_F(SqlTest, TextIsOrderedByItsBytes) {
  ASSERT_OK(InsertTexts({"é", "a_b", "ab", "a.b", "B", "f"}));
  EXPECT_THAT(Texts(), ElementsAre("B", "a.b", "a_b", "ab", "f", "é"));
}

TEST_F(SqlTest, AnyFailureUndoesTheWriteAndLeavesTheDatabaseUsable) {
  const auto insert_then = [&](const std::string& statement) {
    return database_->Write([&](sql::Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(Insert(txn, {1, "undone", sql::Value()}));
      if (statement.empty()) return absl::NotFoundError("the body's own");
      RETURN_IF_ERROR(txn.Execute(statement, {}));
      return txn.Execute("DELETE FROM child", {});
    });
  };
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(Fails(insert_then("NOT SQL"), Code::kInternal));
    EXPECT_TRUE(Fails(insert_then(""), Code::kNotFound));
    EXPECT_TRUE(
        Fails(insert_then("INSERT INTO child VALUES (2)"), Code::kAborted));
    EXPECT_TRUE(IsInvalid(InsertTexts({"a", std::string("b\0", 2)}), "NUL"));
    EXPECT_THAT(Texts(), IsEmpty());
  }
  ASSERT_OK(insert_then("DELETE FROM child"));
  EXPECT_THAT(Texts(), ElementsAre("undone"));
}

TEST_F(SqlTest, LongRunsOfStatementsAndRowsKeepTheirOrder) {
  Strings texts;
  sql::ParameterSets sets;
  for (int64_t i = 0; i < 5000; ++i) {
    texts.push_back(absl::StrCat(i));
    sets.push_back({i});
  }
  ASSERT_OK(InsertTexts(texts));
  Strings each(texts.size());
  Strings scanned;
  ASSERT_OK(database_->Read([&](sql::Transaction& txn) -> absl::Status {
    EXPECT_TRUE(IsInvalid(txn.Scan(
        "SELECT s FROM t", [](const sql::Row&) { return Invalid("enough"); })));
    RETURN_IF_ERROR(txn.QueryEach("SELECT s FROM t WHERE n = $1", sets,
                                  [&](size_t i, const sql::Row& row) {
                                    each[i] = row.String(0);
                                    return absl::OkStatus();
                                  }));
    return txn.Scan("SELECT s FROM t ORDER BY n", [&](const sql::Row& row) {
      scanned.push_back(row.String(0));
      return absl::OkStatus();
    });
  }));
  EXPECT_EQ(each, texts);
  EXPECT_EQ(scanned, texts);
}

TEST_F(SqlTest, AReadKeepsItsSnapshot) {
  ASSERT_OK(database_->Read([&](sql::Transaction& txn) {
    EXPECT_EQ(txn.QueryInteger("SELECT count(*) FROM t", {}).value(), 0);
    EXPECT_EQ(InsertTexts({"a"}), absl::OkStatus());
    EXPECT_THAT(Texts(), ElementsAre("a"));
    EXPECT_EQ(txn.QueryInteger("SELECT count(*) FROM t", {}).value(), 0);
    return absl::OkStatus();
  }));
}

TEST_F(SqlTest, MoreThreadsThanConnectionsCanNestReadsAndLoseNoUpdate) {
  constexpr size_t kThreads = 30;
  ASSERT_OK(InsertTexts({"a"}));
  const auto read = [&](sql::Transaction& txn) {
    RETURN_IF_ERROR(txn.QueryInteger("SELECT 1", {}).status());
    EXPECT_THAT(Texts(), ElementsAre("a"));
    return absl::OkStatus();
  };
  ASSERT_OK(ParallelFor(kThreads, kThreads, [&](size_t) -> absl::Status {
    RETURN_IF_ERROR(database_->Read(read));
    return database_->Write([&](sql::Transaction& txn) -> absl::Status {
      RETURN_IF_ERROR(txn.Execute("UPDATE t SET n = n + 1", {}));
      return read(txn);
    });
  }));
  EXPECT_THAT(Select(*database_, "SELECT CAST(n AS TEXT) FROM t"),
              ElementsAre("30"));
}

}  // namespace
}  // namespace modcast
