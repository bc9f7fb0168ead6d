#ifndef MODCAST_CLIENT_PUBLISH_INPUTS_H_
#define MODCAST_CLIENT_PUBLISH_INPUTS_H_

#include <string>
#include <vector>

#include "client/publish/directory_scan.h"
#include "client/publish/draft.h"
#include "client/publish/python.h"

namespace modcast {

// Tells what kind of thing an input is, and reads it. Thread-safe.
class InputReader {
 public:
  // Projects are built, and requirements got, for each of `pythons`.
  InputReader(std::vector<Python> pythons, DirectoryScanner& scanner,
              Workspace& workspace)
      : pythons_(std::move(pythons)),
        scanner_(scanner),
        workspace_(workspace) {}

  absl::StatusOr<std::vector<Draft>> Read(const std::string& input);

 private:
  using Drafts = absl::StatusOr<std::vector<Draft>>;
  using Tool = absl::Status (*)(const fs::path&, const Python&,
                                const fs::path&);

  Drafts ReadFileInput(const fs::path& path);
  Drafts ReadDirectoryInput(const fs::path& path);
  Drafts ReadPackage(const fs::path& path);
  Drafts ReadSite(const fs::path& site, DirectoryScanner& scanner);
  Drafts ReadEnvironment(const fs::path& prefix, DirectoryScanner& scanner);
  Drafts ReadWheels(const std::vector<fs::path>& wheels);
  Drafts ReadThrough(Tool tool, const fs::path& path);

  const std::vector<Python> pythons_;
  DirectoryScanner& scanner_;
  Workspace& workspace_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_INPUTS_H_
