// How much the audit log takes at once, on either database.

#include <future>

#include "tests/unit/sample_store.h"
#include "tests/unit/test_database.h"

namespace modcast {
namespace {

class IntakeTest : public testing::Test {
 protected:
  static NewRecord Importing(const std::string& prefix, int modules) {
    std::vector<std::string> names(modules);
    for (int i = 0; i < modules; ++i) names[i] = absl::StrCat(prefix, i);
    NewRecord entry{.record = {.kind = "import"}};
    entry.SetModules(ModuleSet(std::move(names)));
    return entry;
  }

  Batch Report(std::vector<NewRecord> records,
               const std::string& token = "fleet") {
    return {std::move(records), token, "spool", ++last_number_};
  }

  absl::StatusOr<size_t> Add(std::vector<Batch> batches) {
    std::vector<Batch*> pointers;
    for (Batch& batch : batches) pointers.push_back(&batch);
    size_t taken = 0;
    RETURN_IF_ERROR(server_.store->fleet().Add(pointers, taken));
    return taken;
  }

  int64_t last_number_ = 0;
  const TestDatabase database_;
  SampleStore server_{database_.Open()};
};

TEST_F(IntakeTest, OnlyNewSetsCountAgainstATransactionsBudget) {
  const NewRecord large = Importing("m", 20'000);
  EXPECT_EQ(Add({Report({large}), Report({large})}).value(), 1U);
  EXPECT_EQ(Add({Report({large}), Report({large})}).value(), 2U);
}

TEST_F(IntakeTest, AHostsBatchHasLimits) {
  EXPECT_TRUE(
      IsInvalid(Add({Report({Importing("a", 10), Importing("b", 199'991)})}),
                "200000 names"));
  EXPECT_TRUE(IsInvalid(
      Add({Report({Importing(std::string(2000, 'a'), 17'000)})}), "32 MiB"));
  Batch crowded = Report({});
  crowded.running.resize(50'001);
  EXPECT_TRUE(IsInvalid(Add({crowded}), "50000 records"));
}

TEST_F(IntakeTest, TheServersOwnRecordMayBeLarger) {
  ASSERT_OK(Add({Report({Importing("a", 1)}),
                 Batch{.records = {Importing("b", 200'001)}}}));
}

TEST_F(IntakeTest, ATokenThatUsedUpTheBudgetWaitsBehindTheOthers) {
  Strings order;
  std::promise<void> all_done;
  const auto add = [&](Batch batch, const std::string& name) {
    server_.audit_writer.Add(std::move(batch),
                             [&, name](const absl::Status& status) {
                               order.push_back(status.ok() ? name : "refused");
                               if (order.size() == 4) all_done.set_value();
                             });
  };
  // The writer's thread queues these, so it finds them all at once.
  server_.audit_writer.Add(Batch(), [&](const absl::Status& /*status*/) {
    add(Report({Importing("a", 20'000)}), "large");
    add(Report({Importing("b", 200'001)}), "too large");
    add(Report({Importing("c", 1)}), "same token");
    add(Report({Importing("d", 1)}, "other"), "other token");
  });
  all_done.get_future().wait();
  EXPECT_THAT(order,
              ElementsAre("large", "other token", "refused", "same token"));
}

}  // namespace
}  // namespace modcast
