#include "client/publish/bytecode.h"

#include <atomic>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "base/threads.h"
#include "release/limits.h"
#include "release/tree_walk.h"
#include "release/validation.h"

namespace modcast {
namespace {

struct Source {
  std::string path;
  Node file;
  std::optional<Node> code;
};

// One bytecode tree of a draft.
struct Plan {
  Draft* draft;
  bool is_for_tests;
  PathMap code;               // What is kept from before.
  std::optional<Node> whole;  // Set if that is everything.
  std::vector<Source> sources;
};

bool IsInTestSuite(const Distribution& distribution, const std::string& path) {
  return distribution.kind == Distribution::Kind::kProject &&
         absl::StrContains(DisplayPath(path), "/tests/");
}

// Compares a draft with its predecessor, reading only the directories that
// differ.
absl::Status PlanBytecode(const Distribution* previous, const BytecodeKey& key,
                          DirectorySource& trees, Plan& plan) {
  enum : uint8_t { kNew, kOld, kOldCode };
  const Distribution& distribution = plan.draft->distribution;
  std::vector<Node> roots = {distribution.files};
  if (previous != nullptr && previous->kind == distribution.kind &&
      previous->bytecode.contains(key)) {
    const auto& code =
        plan.is_for_tests ? previous->test_bytecode : previous->bytecode;
    roots.insert(roots.end(), {previous->files, TreeFor(code, key)});
  }
  return WalkTrees(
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
            now->size <= kMaxEncodingSize &&
            IsInTestSuite(distribution, path) == plan.is_for_tests) {
          plan.sources.push_back({path, *now});
        }
        return now->is_directory();
      });
}

absl::Status CompileSource(Source& source, const Draft& draft,
                           const BytecodeOptions& options, Compiler& compiler,
                           Workspace& workspace) {
  const absl::string_view path = DisplayPath(source.path);
  ASSIGN_OR_RETURN(const std::string text,
                   workspace.ReadBlob(source.file.digest));
  ASSIGN_OR_RETURN(
      const Compiled compiled,
      Annotate(compiler.Compile(path, text), absl::StrCat("compiling ", path)));
  if (compiled.error_line == 0) {
    ASSIGN_OR_RETURN(source.code, workspace.AddBytes(compiled.bytes));
    if (options.on_compiled) options.on_compiled(draft, *source.code);
  } else if (!options.allow_syntax_errors &&
             draft.distribution.kind == Distribution::Kind::kSource) {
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
  std::vector<Plan> plans;
  for (Draft& draft : drafts) {
    if (!FitsPython(draft.distribution.tags, interpreter)) continue;
    plans.push_back({&draft, /*is_for_tests=*/false});
    if (draft.distribution.kind == Distribution::Kind::kProject) {
      plans.push_back({&draft, /*is_for_tests=*/true});
    }
  }
  RETURN_IF_ERROR(ParallelFor(plans.size(), kCallsAtOnce, [&](size_t i) {
    return PlanBytecode(
        Predecessor(options.previous, plans[i].draft->distribution),
        compiler.key(), trees, plans[i]);
  }));

  std::vector<std::pair<Source*, const Draft*>> sources;
  uint64_t total = 0;
  for (Plan& plan : plans) {
    for (Source& source : plan.sources) {
      sources.emplace_back(&source, plan.draft);
      total += source.file.size;
    }
  }
  const std::string stage = "Compiling for " + interpreter.Name();
  std::atomic<uint64_t> done = 0;
  RETURN_IF_ERROR(ParallelFor(sources.size(), UsableCores(), [&](size_t i) {
    const auto [source, draft] = sources[i];
    progress(stage, done += source->file.size, total);
    return CompileSource(*source, *draft, options, compiler, workspace);
  }));

  for (Plan& plan : plans) {
    for (const Source& source : plan.sources) {
      if (source.code) plan.code[source.path] = *source.code;
    }
    ASSIGN_OR_RETURN(const Node built, workspace.AddTree(plan.code));
    const Node root = plan.whole.value_or(built);
    Distribution& distribution = plan.draft->distribution;
    if (!plan.is_for_tests) {
      distribution.bytecode[compiler.key()] = root;
    } else if (root.count > 0) {
      distribution.test_bytecode[compiler.key()] = root;
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
