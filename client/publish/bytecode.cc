#include "client/publish/bytecode.h"

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "base/text.h"
#include "base/threads.h"
#include "release/limits.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

struct Source {
  size_t draft;
  std::string path;
  Node file;
  std::optional<Node> code;
};

struct Plan {
  PathMap code;               // What is kept from before.
  std::optional<Node> whole;  // Set if that is everything.
  std::vector<Source> sources;
};

// Compares a draft with its predecessor, reading only the directories that
// differ.
absl::StatusOr<Plan> PlanBytecode(size_t index,
                                  const Distribution& distribution,
                                  const Distribution* previous,
                                  const BytecodeKey& key,
                                  DirectorySource& trees) {
  enum : uint8_t { kNew, kOld, kOldCode };
  std::vector<Node> roots = {distribution.files};
  if (previous != nullptr && previous->bytecode.contains(key)) {
    roots.insert(roots.end(), {previous->files, previous->bytecode.at(key)});
  }
  Plan plan;
  RETURN_IF_ERROR(WalkTrees(
      roots, trees,
      [&](const std::string& path, absl::Span<const Occurrence> found) {
        const Node* now = NodeIn(found, kNew);
        const Node* before = NodeIn(found, kOld);
        const Node* code = NodeIn(found, kOldCode);
        if (now == nullptr || path == kScriptsRoot || path == kDataRoot)
          return false;
        if (before != nullptr && *before == *now) {
          if (code != nullptr && path.empty()) {
            plan.whole = *code;
          } else if (code != nullptr) {
            plan.code[path] = *code;
          }
          return false;
        }
        // Compiling holds a source in memory; a huge one is left to the host.
        if (now->is_file() && path.ends_with(".py") &&
            now->size <= kMaxEncodingSize) {
          plan.sources.push_back({index, path, *now});
        }
        return now->is_directory();
      }));
  return plan;
}

absl::Status CompileSource(Source& source, const Draft& draft, bool strict,
                           Compiler& compiler, Workspace& workspace) {
  const absl::string_view path = DisplayPath(source.path);
  ASSIGN_OR_RETURN(const std::string text,
                   workspace.ReadBlob(source.file.digest));
  ASSIGN_OR_RETURN(
      const Compiled compiled,
      Annotate(compiler.Compile(path, text), absl::StrCat("compiling ", path)));
  if (compiled.error_line == 0) {
    ASSIGN_OR_RETURN(source.code, workspace.AddBytes(compiled.bytes));
  } else if (strict && draft.distribution.kind == Distribution::Kind::kSource) {
    return Invalid(draft.source_prefix, path, ", line ", compiled.error_line,
                   ": ", compiled.bytes, " (",
                   compiler.python().interpreter.Name(),
                   "); fix it, --exclude it, or pass --allow-syntax-errors");
  }
  return absl::OkStatus();
}

}  // namespace

const Distribution* Predecessor(const Release* release,
                                const Distribution& distribution) {
  if (release == nullptr) return nullptr;
  if (const Distribution* same = release->Counterpart(distribution))
    return same;
  const absl::Span<const Distribution> variants =
      release->Named(distribution.name);
  return variants.empty() ? nullptr : variants.data();
}

absl::Status AddBytecode(std::vector<Draft>& drafts, Compiler& compiler,
                         const BytecodeOptions& options, DirectorySource& trees,
                         Workspace& workspace, const StageProgress& progress) {
  constexpr size_t kCallsAtOnce = 16;
  const Interpreter& interpreter = compiler.python().interpreter;
  std::vector<std::optional<Plan>> plans(drafts.size());
  RETURN_IF_ERROR(
      ParallelFor(drafts.size(), kCallsAtOnce, [&](size_t i) -> absl::Status {
        const Distribution& distribution = drafts[i].distribution;
        if (!FitsPython(distribution.tags, interpreter))
          return absl::OkStatus();
        ASSIGN_OR_RETURN(
            plans[i], PlanBytecode(i, distribution,
                                   Predecessor(options.previous, distribution),
                                   compiler.key(), trees));
        return absl::OkStatus();
      }));

  std::vector<Source*> sources;
  uint64_t total = 0;
  for (std::optional<Plan>& plan : plans) {
    if (!plan) continue;
    for (Source& source : plan->sources) {
      sources.push_back(&source);
      total += source.file.size;
    }
  }
  const std::string stage = "Compiling for " + interpreter.Name();
  std::atomic<uint64_t> done = 0;
  // One worker more than there are cores covers the waits on the pipes.
  RETURN_IF_ERROR(ParallelFor(sources.size(), UsableCores() + 1, [&](size_t i) {
    progress(stage, done += sources[i]->file.size, total);
    return CompileSource(*sources[i], drafts[sources[i]->draft],
                         !options.allow_syntax_errors, compiler, workspace);
  }));

  for (size_t i = 0; i < drafts.size(); ++i) {
    std::optional<Plan>& plan = plans[i];
    if (!plan) continue;
    for (const Source& source : plan->sources) {
      if (source.code) plan->code[source.path] = *source.code;
    }
    ASSIGN_OR_RETURN(const Node built, workspace.AddTree(plan->code));
    drafts[i].distribution.bytecode[compiler.key()] =
        plan->whole.value_or(built);
  }
  return absl::OkStatus();
}

}  // namespace modcast
