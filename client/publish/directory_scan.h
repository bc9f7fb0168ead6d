#ifndef MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_
#define MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/publish/workspace.h"

namespace modcast {

// What is taken from a directory. A glob is tried on a file's path in
// site-packages, and on each part of it that follows a slash.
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

  bool IsExcluded(const std::string& path);
  // Such as "--exclude tset", for each rule that has matched nothing.
  std::vector<std::string> IdleGlobs() const ABSL_LOCKS_EXCLUDED(mu_);
  // The files and directories that the scans have left out, __pycache__ last.
  std::vector<std::string> left_out() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  // A passage is a directory that is entered only for what --include names.
  enum class Verdict : uint8_t { kLeaveOut, kTake, kPassage };

  Verdict Judge(const fs::directory_entry& entry, const std::string& path,
                bool in_passage, const std::set<std::string>& owned);
  bool Matches(const std::vector<std::string>& globs, const std::string& path)
      ABSL_LOCKS_EXCLUDED(mu_);

  const ScanRules rules_;
  Workspace& workspace_;
  mutable absl::Mutex mu_;
  std::vector<std::string> left_out_ ABSL_GUARDED_BY(mu_);
  std::set<const std::string*> matched_ ABSL_GUARDED_BY(mu_);  // In `rules_`.
};

bool IsVirtualEnvironment(const fs::path& directory);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_DIRECTORY_SCAN_H_
