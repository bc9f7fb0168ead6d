#ifndef MODCAST_CLIENT_FLAGS_RUN_OPTIONS_H_
#define MODCAST_CLIENT_FLAGS_RUN_OPTIONS_H_

#include <string>
#include <vector>

#include "client/flags/flags.h"
#include "client/launch/launch.h"

namespace modcast {

// What `run` takes. Both programs read it: see client/front.cc.
struct RunOptions {
  void Declare(Flags& flags);

  std::vector<std::string> command;
  UpdatePolicy policy;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FLAGS_RUN_OPTIONS_H_
