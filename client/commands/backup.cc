#include "client/cli/command.h"

namespace modcast {
namespace {

struct BackupOptions {
  void Declare(Flags& flags) {
    flags.Word("FILE", file, "A new file")->required();
  }

  std::string file;
};

absl::Status BackupCommand(const Context& context,
                           const BackupOptions& options) {
  const fs::path target = context.directory / options.file;
  if (Exists(target)) {
    return absl::AlreadyExistsError(options.file + " exists; name a new file");
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  uint64_t size = 0;
  RETURN_IF_ERROR(ReplaceFileWith(
      target,
      [&](const File& file) {
        return server->Backup([&](const v1::BackupResponse& response) {
          size += response.data().size();
          return file.Write(response.data());
        });
      },
      {.mode = 0600, .sync = true}));
  report::Backup report;
  report.set_path(target);
  report.set_size(static_cast<double>(size));
  return context.SayReport(report, absl::StrCat("Wrote ", FormatBytes(size),
                                                " to ", target.string()));
}

const Command kBackup("backup", Task::kAdminister,
                      "Save a consistent copy of the server's database",
                      "modcast backup modcast.db", BackupCommand);

}  // namespace
}  // namespace modcast
