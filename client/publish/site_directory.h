#ifndef MODCAST_CLIENT_PUBLISH_SITE_DIRECTORY_H_
#define MODCAST_CLIENT_PUBLISH_SITE_DIRECTORY_H_

#include <vector>

#include "client/publish/directory_scan.h"
#include "client/publish/draft.h"

namespace modcast {

struct SiteContents {
  std::vector<Draft> drafts;
  // The directories of projects that are installed there as editable. Their
  // stubs, which hold paths of this machine, are left out.
  std::vector<fs::path> editable_projects;
};

// Reads a directory as it would be on PYTHONPATH. What a RECORD lists makes an
// installed project; the rest is a source tree. The scripts and data that
// projects installed, in an environment or with --target, are taken too.
absl::StatusOr<SiteContents> ReadSiteDirectory(const fs::path& directory,
                                               DirectoryScanner& scanner,
                                               Workspace& workspace);

// The site-packages directory of a virtual environment.
absl::StatusOr<fs::path> FindSitePackages(const fs::path& prefix);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_SITE_DIRECTORY_H_
