#include "client/cache/module_index.h"

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cache/staged_tree.h"
#include "release/names.h"

namespace modcast {
namespace {

// "a/b" for "a/b.py", "a/b.abi3.so", "a/b" and "a/b/__init__.py".
absl::string_view ModulePath(absl::string_view path) {
  return absl::StripSuffix(path.substr(0, path.find('.', path.rfind('/'))),
                           "/__init__");
}

}  // namespace

std::string EncodeModuleIndex(absl::Span<const IndexedMember> members) {
  // A symlink may win over a file for the same module. Those are left to
  // Python's own finder.
  absl::flat_hash_set<absl::string_view> linked;
  for (const IndexedMember& member : members) {
    for (const auto& [path, node] : *member.files) {
      if (node.is_symlink()) linked.insert(ModulePath(path));
    }
  }
  const std::string site = JoinPath(kSiteRoot, "");
  std::vector<uint64_t> table = {0};
  std::vector<std::string> packs;
  std::string paths;
  for (const IndexedMember& member : members) {
    absl::flat_hash_map<absl::string_view, std::pair<uint64_t, uint64_t>> code;
    if (member.bytecode != nullptr) {
      const std::vector<uint64_t> offsets = PackOffsets(*member.bytecode);
      for (size_t i = 0; i < offsets.size(); ++i) {
        const auto& [path, node] = (*member.bytecode)[i];
        if (node.is_file()) code[path] = {offsets[i], node.size};
      }
    }
    for (const auto& [path, node] : *member.files) {
      if (!node.is_file() || !path.starts_with(site) || !IsModuleFile(path) ||
          linked.contains(ModulePath(path))) {
        continue;
      }
      const auto [offset, length] = code[path];
      table.insert(table.end(), {node.size, packs.size(), offset, length});
      ++table[0];
      paths += '\0';
      paths.append(path, site.size());
    }
    packs.push_back(member.pack.Hex());
  }
  return absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(table.data()),
                        table.size() * sizeof table[0]),
      absl::StrJoin(packs, "/"), paths);
}

}  // namespace modcast
