#include "client/cli/command.h"

#include <utility>

#include "proto/transport.h"

namespace modcast {

Registration::Registration(Command command,
                           std::function<Action(Flags&)> declare)
    : command(command), declare(std::move(declare)) {
  All().push_back(this);
}

std::vector<const Registration*>& Registration::All() {
  static auto* const all = new std::vector<const Registration*>;
  return *all;
}

Registration::Action Registration::WithContext(
    std::function<absl::Status(const Context&)> run) {
  return [run = std::move(run)](const CommonOptions& common) -> absl::Status {
    ASSIGN_OR_RETURN(LocalContext local, LocalContext::Create(common.settings));
    PrepareGrpc();  // After the context took the environment for children.
    return run({std::move(local), common.json});
  };
}

}  // namespace modcast
