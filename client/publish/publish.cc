#include "client/publish/publish.h"

#include <algorithm>
#include <set>
#include <utility>

#include "client/publish/assemble.h"
#include "client/publish/bytecode.h"
#include "client/publish/compose.h"
#include "client/publish/early_upload.h"
#include "client/publish/inputs.h"
#include "client/publish/uploader.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

absl::Status KeepOnly(const std::vector<std::string>& names,
                      std::vector<Draft>& drafts) {
  ASSIGN_OR_RETURN(const auto picked, Pick(DistributionsOf(drafts), names));
  std::erase_if(drafts, [&](const Draft& draft) {
    return std::ranges::count(picked, draft.distribution) == 0;
  });
  return absl::OkStatus();
}

// Adds the blobs of `tree` that `old` does not have at the same path.
absl::Status AddNewBlobs(const Node& tree, const Node& old,
                         DirectorySource& trees, std::vector<Digest>& blobs) {
  return WalkTrees(
      {tree, old}, trees,
      [&](const std::string& /*path*/, absl::Span<const Occurrence> found) {
        const Node* now = NodeIn(found, 0);
        const Node* before = NodeIn(found, 1);
        if (now == nullptr || now->is_symlink() ||
            *now == Node::EmptyDirectory() ||
            (before != nullptr && *before == *now)) {
          return false;
        }
        blobs.push_back(now->digest);
        return now->is_directory();
      });
}

// The blobs that the server may lack. Asking it about all would cost in
// proportion to the release, not to the change.
absl::StatusOr<std::vector<Digest>> NewBlobs(const std::vector<Draft>& drafts,
                                             const Release* previous,
                                             DirectorySource& trees) {
  std::vector<Digest> blobs;
  const Distribution nothing;
  for (const Draft& draft : drafts) {
    const Distribution& now = draft.distribution;
    const Distribution* found = Predecessor(previous, now);
    const Distribution& before = found ? *found : nothing;
    RETURN_IF_ERROR(AddNewBlobs(now.files, before.files, trees, blobs));
    RETURN_IF_ERROR(AddNewBlobs(now.metadata, before.metadata, trees, blobs));
    for (const auto part :
         {&Distribution::bytecode, &Distribution::test_bytecode}) {
      for (const auto& [key, code] : now.*part) {
        RETURN_IF_ERROR(
            AddNewBlobs(code, TreeFor(before.*part, key), trees, blobs));
      }
    }
  }
  return blobs;
}

absl::Status CompileAll(std::vector<Draft>& drafts,
                        const std::vector<Python>& pythons,
                        const PublishOptions& options,
                        const BytecodeOptions& bytecode, Published& result,
                        Workspace& workspace, const StageProgress& progress) {
  std::set<uint32_t> levels(options.optimizations.begin(),
                            options.optimizations.end());
  levels.insert(0);
  for (const Python& python : pythons) {
    for (const uint32_t level : levels) {
      Compiler compiler(python, level);
      RETURN_IF_ERROR(AddBytecode(drafts, compiler, bytecode, *result.trees,
                                  workspace, progress));
    }
  }
  for (const Draft& draft : drafts) {
    if (draft.distribution.bytecode.empty()) {
      result.without_bytecode.push_back(draft.distribution.Label());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Published> Publish(Server& server, const PublishOptions& options,
                                  const MoveOptions& move,
                                  const StageProgress& progress) {
  ASSIGN_OR_RETURN(Resolved head, ReadHead(server, move));
  std::vector<Python> pythons;
  for (const std::string& command : options.pythons) {
    ASSIGN_OR_RETURN(pythons.emplace_back(), Python::Probe(command));
  }
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Create());
  DirectoryScanner scanner(options.scan, *workspace);
  ASSIGN_OR_RETURN(
      std::vector<Draft> drafts,
      ReadInputs(options.inputs, pythons, scanner, *workspace, progress));
  if (!options.only.empty()) RETURN_IF_ERROR(KeepOnly(options.only, drafts));
  ASSIGN_OR_RETURN(drafts,
                   Assemble(std::move(drafts), options.preferred, *workspace));
  // A refusal should come before the slow part.
  RETURN_IF_ERROR(
      Compose(DistributionsOf(drafts), head.release.get(), options.compose)
          .status());

  Published result{.previous = head.release,
                   .left_out = scanner.left_out(),
                   .idle_globs = scanner.IdleGlobs()};
  result.trees = std::make_unique<RemoteTrees>(
      server,
      head.release ? std::vector{head.release} : std::vector<ReleasePtr>());
  result.trees->Add(workspace->directories());
  // Bytecode is not checked against its source, so it needs a trusted head.
  BytecodeOptions bytecode{
      .previous = move.take_over ? nullptr : head.release.get(),
      .allow_syntax_errors = options.allow_syntax_errors};
  EarlyUpload early(server, *workspace);
  if (!options.dry_run) {
    early.AddFiles(drafts, head.release.get());
    bytecode.on_compiled = std::bind_front(&EarlyUpload::AddCode, &early);
  }
  RETURN_IF_ERROR(CompileAll(drafts, pythons, options, bytecode, result,
                             *workspace, progress));
  result.trees->Add(workspace->directories());
  const std::vector<Distribution> distributions = DistributionsOf(drafts);

  if (options.dry_run) {
    ASSIGN_OR_RETURN(result.release, Compose(distributions, head.release.get(),
                                             options.compose));
    RETURN_IF_ERROR(CheckRelease(*result.release, *result.trees));
    return result;
  }
  Uploader uploader(server, *workspace, progress);
  ASSIGN_OR_RETURN(std::vector<Digest> blobs,
                   NewBlobs(drafts, head.release.get(), *result.trees));
  result.uploaded_bytes = early.Finish(blobs);
  const auto decide = [&](const Resolved& now) -> absl::StatusOr<ChannelState> {
    result.previous = now.release;
    ASSIGN_OR_RETURN(const NextState next,
                     ComposeState(server, distributions, now, options.compose));
    result.release = next.releases[0];
    result.ended_canary =
        now.move && now.move->state.canary && !next.state.canary;
    RETURN_IF_ERROR(
        uploader.UploadManifests(next.releases, std::exchange(blobs, {})));
    return next.state;
  };
  ASSIGN_OR_RETURN(result.outcome,
                   MoveChannel(server, move, std::move(head), decide));
  result.uploaded_bytes += uploader.uploaded_bytes();
  return result;
}

}  // namespace modcast
