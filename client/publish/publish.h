#ifndef MODCAST_CLIENT_PUBLISH_PUBLISH_H_
#define MODCAST_CLIENT_PUBLISH_PUBLISH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/console.h"
#include "client/publish/compose.h"
#include "client/publish/directory_scan.h"
#include "client/remote/move_channel.h"
#include "client/remote/remote_trees.h"

namespace modcast {

struct PublishOptions {
  std::vector<std::string> inputs;
  std::vector<std::string> pythons;     // To compile for. At least one.
  std::vector<uint32_t> optimizations;  // Levels to compile for, besides 0.
  ScanRules scan;
  ComposeRules compose;
  std::vector<std::string> preferred;  // Who wins a conflict; see Assemble.
  std::vector<std::string> only;       // If any, the distributions to take.
  bool allow_syntax_errors = false;
  bool dry_run = false;  // Do all but upload and move.
};

struct Published {
  ReleasePtr previous;  // Null for a new channel.
  ReleasePtr release;
  std::optional<MoveOutcome> outcome;  // Unset for a dry run.
  uint64_t uploaded_bytes = 0;
  std::vector<std::string> left_out;
  bool ended_canary = false;
  std::vector<std::string> idle_globs;  // See DirectoryScanner::IdleGlobs.
  // The distributions that none of the Pythons can run, and so compile for.
  std::vector<std::string> without_bytecode;
  // For a dry run: the directories of both releases.
  std::unique_ptr<RemoteTrees> trees;
};

// Makes a release of the inputs and moves the channel to it. After a failure
// the channel is as it was. If others move the channel meanwhile, the release
// is composed again on top of theirs.
absl::StatusOr<Published> Publish(Server& server, const PublishOptions& options,
                                  const MoveOptions& move,
                                  const StageProgress& progress);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PUBLISH_H_
