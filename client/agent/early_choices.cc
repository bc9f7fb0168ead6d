#include "client/agent/early_choices.h"

#include <utility>

namespace modcast {

std::shared_ptr<EarlyChoices::Entry> EarlyChoices::Ask(
    const std::string& ticket, const std::shared_ptr<Scope>& scope,
    const Settings& settings) {
  std::shared_ptr<Entry> entry = entries_.Insert(
      {ticket, scope->server().access().Key(), settings.channel.str()},
      std::make_shared<Entry>());
  absl::call_once(entry->asked, [&] {
    entry->choice = scope->Resolve(settings.channel, settings);
  });
  return entry;
}

void EarlyChoices::Prepare(const std::string& ticket,
                           const std::shared_ptr<Scope>& scope,
                           const Settings& settings) {
  Ask(ticket, scope, settings);
}

absl::StatusOr<Choice> EarlyChoices::Take(const std::string& ticket,
                                          const std::shared_ptr<Scope>& scope,
                                          const Settings& settings) {
  const std::shared_ptr<Entry> entry = Ask(ticket, scope, settings);
  if (entry->taken.exchange(true)) {
    return scope->Resolve(settings.channel, settings);
  }
  return std::move(entry->choice);
}

}  // namespace modcast
