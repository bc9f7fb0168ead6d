#include "server/rpc/habits.h"

#include "release/limits.h"

namespace modcast {

std::vector<std::string> Habits::Note(const std::string& identity,
                                      const std::string& program,
                                      const std::string& name) {
  if (program.empty() || program.size() > kMaxPathSize) return {};
  std::shared_ptr<Habit> habit = habits_.Find({identity, program});
  if (!habit) {
    habit = habits_.Insert({identity, program}, std::make_shared<Habit>());
  }
  const absl::MutexLock lock(&habit->mu);
  std::vector<std::string> others = habit->names;
  if (std::erase(others, name) == 0 && others.size() < kMaxNames) {
    habit->names.push_back(name);
  }
  return others;
}

std::vector<std::string> Habits::Of(const std::string& identity,
                                    const std::string& program) {
  const std::shared_ptr<Habit> habit = habits_.Find({identity, program});
  if (!habit) return {};
  const absl::MutexLock lock(&habit->mu);
  return habit->names;
}

}  // namespace modcast
