#include <algorithm>

#include "client/cache/directory_sink.h"
#include "client/cli/command.h"
#include "client/launch/python.h"
#include "client/remote/download.h"
#include "release/selection.h"

namespace modcast {
namespace {

struct ExportOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref)->required();
    flags.Word("DIR", directory, "A new or empty directory")->required();
    flags.Python();
  }

  std::string ref;
  std::string directory;
};

// Only a release with wheels for particular Pythons needs one to choose by.
absl::StatusOr<Selection> SelectForExport(const Context& context,
                                          const ReleasePtr& release) {
  const auto is_portable = [&](const Distribution& distribution) {
    return release->Named(distribution.name).size() == 1;
  };
  if (std::ranges::all_of(release->distributions(), is_portable)) {
    return Selection(release, std::nullopt);
  }
  ASSIGN_OR_RETURN(const Python python, Python::Probe(context.settings.python));
  Selection selection(release, python.interpreter);
  for (const auto& [name, distribution] : selection.unfit()) {
    RETURN_IF_ERROR(selection.CheckFits(name));
  }
  return selection;
}

absl::Status WriteTrees(Server& server, const Selection& selection,
                        const Placement& placement) {
  std::vector<Node> trees;
  std::vector<WantedBundle> wanted;
  uint64_t total = 0;
  for (const Distribution* distribution : selection.distributions()) {
    for (const Node& tree : {distribution->files, distribution->metadata}) {
      if (tree.count == 0) continue;
      trees.push_back(tree);
      wanted.push_back({tree.digest});
      total += tree.size;
    }
  }
  ProgressBar bar;
  uint64_t done = 0;
  DirectorySink sink(placement);
  DirectorySet directories;
  std::optional<BundleReader> reader;
  return DownloadBundles(
      server, selection.release().id(), wanted, /*preload=*/nullptr,
      [&](size_t index, absl::string_view bytes, bool last) -> absl::Status {
        if (!reader) reader.emplace(trees[index], directories, sink);
        RETURN_IF_ERROR(reader->Consume(bytes));
        bar.Update("Exporting", done += bytes.size(), total);
        if (!last) return absl::OkStatus();
        RETURN_IF_ERROR(reader->FinishWhole());
        reader.reset();
        return absl::OkStatus();
      });
}

absl::Status ExportCommand(const Context& context,
                           const ExportOptions& options) {
  const fs::path target = (context.directory / options.directory / "")
                              .lexically_normal()
                              .parent_path();
  if (const auto entries = ListDirectory(target);
      Exists(target) && !(entries.ok() && entries->empty())) {
    return absl::AlreadyExistsError(
        options.directory + " is in the way; name a new or empty directory");
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveTrusted(*server, options.ref));
  ASSIGN_OR_RETURN(const Selection selection,
                   SelectForExport(context, resolved.release));

  // It appears whole or not at all. The layout is that of `pip install
  // --target`.
  RETURN_IF_ERROR(MakeDirectories(target.parent_path()));
  ASSIGN_OR_RETURN(const auto scratch,
                   ScopedDirectory::CreateIn(target.parent_path()));
  const fs::path staged = scratch.path() / "export";
  RETURN_IF_ERROR(MakeDirectories(staged, 0777));
  RETURN_IF_ERROR(
      WriteTrees(*server, selection,
                 {.site = staged, .scripts = staged / "bin", .data = staged}));
  RETURN_IF_ERROR(Rename(staged, target));

  report::Directory report;
  report.set_release(resolved.release->id().Hex());
  report.set_path(target);
  return context.SayReport(
      report,
      absl::StrCat(
          "Wrote ", Plural(selection.distributions().size(), "distribution"),
          " of ", resolved.release->id().ShortHex(), " to ", target.string()));
}

const Command kExport("export", Task::kInspect,
                      "Write a release out as a plain directory",
                      "modcast export prod ./vendor", ExportCommand);

}  // namespace
}  // namespace modcast
