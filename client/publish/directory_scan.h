#ifndef MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_
#define MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_

#include <atomic>
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "client/publish/workspace.h"

namespace modcast {

// What is taken from a directory. A glob is tried on a file's name, and on its
// path in site-packages.
struct ScanRules {
  // These bring back what is left out by default.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
};

// Reads directories into trees. Thread-safe.
class DirectoryScanner {
 public:
  DirectoryScanner(ScanRules rules, Workspace& workspace)
      : rules_(std::move(rules)), workspace_(workspace) {}

  // The contents of `directory`, as if it were at `place` in site-packages (""
  // for the top). Dot-files, __pycache__ and virtual environments are left out,
  // unless they are `owned`: paths in site-packages that a project installed.
  // Refuses a symlink to something that is not published with it.
  absl::StatusOr<PathMap> Scan(const fs::path& directory,
                               const std::string& place,
                               const std::set<std::string>& owned = {});

  bool IsExcluded(const std::string& path) const;
  // How many files and directories the scans have left out.
  size_t left_out() const { return left_out_; }

 private:
  bool Takes(const fs::directory_entry& entry, const std::string& path,
             const std::set<std::string>& owned) const;

  const ScanRules rules_;
  Workspace& workspace_;
  std::atomic<size_t> left_out_ = 0;
};

bool IsVirtualEnvironment(const fs::path& directory);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_
