#include "server/audit/fetch_records.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "release/patterns.h"

namespace modcast {

NewRecord FileFetchRecord(AuditRecord call, const Release& release,
                          const std::string& module, const std::string& path) {
  NewRecord fetch{.record = std::move(call)};
  fetch.record.release = release.id();
  fetch.record.detail = module.empty() ? path : module;
  fetch.SetModules(ModuleSet(
      {!module.empty() ? module
                       : ModuleAtPath(JoinPath(kSiteRoot, path))
                             .value_or(path.substr(0, path.find('/')))}));
  return fetch;
}

NewRecord BundleFetchRecord(AuditRecord call, const Release& release,
                            absl::Span<const BundleId> bundles) {
  NewRecord fetch{.record = std::move(call)};
  absl::flat_hash_set<Digest> trees;
  for (const BundleId& bundle : bundles) trees.insert(bundle.tree.digest);
  std::vector<const Distribution*> with_code;
  std::vector<std::string> labels;
  for (const Distribution& distribution : release.distributions()) {
    const bool files = trees.contains(distribution.files.digest);
    const auto is_fetched = [&](const auto& item) {
      return trees.contains(item.second.digest);
    };
    const bool bytecode =
        std::ranges::any_of(distribution.bytecode, is_fetched) ||
        std::ranges::any_of(distribution.test_bytecode, is_fetched);
    if (files || bytecode) {
      with_code.push_back(&distribution);
      labels.push_back(distribution.Label() + (files ? "" : " (bytecode)"));
    } else if (trees.contains(distribution.metadata.digest)) {
      labels.push_back(distribution.Label() + " (metadata)");
    }
  }
  fetch.record.release = release.id();
  fetch.record.detail = Abridge(labels);
  if (!with_code.empty()) fetch.SetModules(TopLevelModules(with_code));
  return fetch;
}

}  // namespace modcast
