#include "server/audit/unused.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "release/patterns.h"
#include "release/tree_walk.h"

namespace modcast {
namespace {

using Names = absl::flat_hash_set<std::string>;

// Adds "a.b.c", "a.b" and "a".
void AddWithParents(std::string name, Names& names) {
  while (names.insert(name).second && name.find('.') != std::string::npos) {
    name.resize(name.rfind('.'));
  }
}

absl::StatusOr<Names> ImportedNames(AuditLog& log, absl::Time since) {
  RecordQuery query{.newest_first = true, .since = since};
  ASSIGN_OR_RETURN(query.first, log.FirstReceivedSince(since));
  ASSIGN_OR_RETURN(const auto import_sets, log.ImportSets());
  absl::flat_hash_set<Digest> counted;
  Names names;
  for (const ImportSet& import_set : import_sets) {
    if (!import_set.modules || counted.contains(*import_set.modules)) continue;
    query.import_set = import_set.id;
    bool used = false;
    // A module that a local copy stands in for is one that somebody needs.
    for (const char* kind : {"import", "shadowed"}) {
      query.kind = kind;
      ASSIGN_OR_RETURN(const auto records, log.Read(query, 1));
      used = !records.empty();
      if (used) break;
    }
    if (!used) continue;
    counted.insert(*import_set.modules);
    ASSIGN_OR_RETURN(const auto set, log.Set(*import_set.modules));
    for (const std::string& name : set->names()) AddWithParents(name, names);
  }
  return names;
}

// The sizes of what is unused in a distribution, by outermost name; under "" if
// that is all of it.
absl::StatusOr<std::map<std::string, uint64_t>> UnusedIn(
    const Distribution& distribution, const Names& imported,
    DirectorySource& trees) {
  ASSIGN_OR_RETURN(const Listing listing, ListTree(distribution.files, trees));
  std::map<std::string, uint64_t> unused;
  bool any_used =
      std::ranges::any_of(distribution.entries, [&](const std::string& entry) {
        return IsStartupFile(entry) && imported.contains(entry);
      });
  for (const auto& [path, node] : listing) {
    const std::optional<std::string> module = ModuleAtPath(path);
    if (!module || !node.is_file()) continue;
    if (imported.contains(*module)) {
      any_used = true;
      continue;
    }
    size_t end = module->find('.');
    while (imported.contains(module->substr(0, end)))
      end = module->find('.', end + 1);
    unused[module->substr(0, end)] += node.size;
  }
  if (!any_used && !unused.empty()) unused = {{"", distribution.files.size}};
  return unused;
}

}  // namespace

absl::StatusOr<std::vector<v1::Unused>> FindUnused(Store& store,
                                                   const Release& release,
                                                   absl::Time since) {
  ASSIGN_OR_RETURN(const Names imported,
                   ImportedNames(store.audit_log(), since));
  std::vector<v1::Unused> rows;
  for (const Distribution& distribution : release.distributions()) {
    // Variants for other platforms have the same modules, or nearly.
    if (&distribution != release.Named(distribution.name).data()) continue;
    ASSIGN_OR_RETURN(const auto unused,
                     UnusedIn(distribution, imported, store.releases()));
    for (const auto& [module, size] : unused) {
      v1::Unused& row = rows.emplace_back();
      row.set_distribution(distribution.name);
      row.set_version(distribution.version);
      row.set_module(module);
      row.set_size(size);
    }
  }
  return rows;
}

}  // namespace modcast
