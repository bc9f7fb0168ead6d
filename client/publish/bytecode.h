#ifndef MODCAST_CLIENT_PUBLISH_BYTECODE_H_
#define MODCAST_CLIENT_PUBLISH_BYTECODE_H_

#include <functional>
#include <vector>

#include "base/console.h"
#include "client/publish/compiler.h"
#include "client/publish/draft.h"
#include "client/publish/workspace.h"

namespace modcast {

// The distribution of `release` that `distribution` most likely replaces, or
// null. `release` may be null.
const Distribution* Predecessor(const Release* release,
                                const Distribution& distribution);

struct BytecodeOptions {
  // The channel's release, or null. Unchanged sources keep its bytecode, which
  // saves time and, since marshal's output varies, keeps the release's id.
  const Release* previous = nullptr;
  // If false, a syntax error in a source tree is an error. One in a project
  // never is; such a file just has no bytecode.
  bool allow_syntax_errors = false;
  // If set, is shown each new code object, from any thread.
  std::function<void(const Draft&, const Node&)> on_compiled;
};

// Gives each draft that the compiler's Python can run its bytecode trees.
// `trees` has the directories of the drafts and of the previous release.
absl::Status AddBytecode(std::vector<Draft>& drafts, Compiler& compiler,
                         const BytecodeOptions& options, DirectorySource& trees,
                         Workspace& workspace, const StageProgress& progress);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_BYTECODE_H_
