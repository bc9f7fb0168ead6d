#include "client/cache/module_index.h"

#include <cstdint>
#include <map>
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

// The directory in which Python looks for the module whose file is at `path`,
// with its final slash: "site/a/" for "site/a/b.py" and "site/a/b/__init__.py".
absl::string_view SearchedDirectory(absl::string_view path) {
  const absl::string_view module = ModulePath(path);
  // The top of site-packages is no package, even with an __init__.py.
  return path.substr(0, module.rfind('/') == absl::string_view::npos
                            ? module.size() + 1
                            : module.rfind('/') + 1);
}

struct Block {
  std::vector<uint64_t> rows;
  std::string names;
};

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
  std::map<absl::string_view, Block> blocks;
  std::vector<std::string> packs;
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
      const absl::string_view directory = SearchedDirectory(path);
      Block& block = blocks[directory];
      block.rows.insert(block.rows.end(),
                        {node.size, packs.size(), offset, length});
      block.names += '\0';
      block.names.append(path, directory.size());
    }
    packs.push_back(member.pack.Hex());
  }

  std::vector<uint64_t> table(1 + blocks.size());
  std::string head = absl::StrJoin(packs, "/");
  std::string names;
  size_t next = 1;
  for (const auto& [directory, block] : blocks) {
    table[next++] = table.size() - 1;
    table.insert(table.end(), block.rows.begin(), block.rows.end());
    head += '\0';
    absl::StrAppend(&head, directory.substr(site.size() - 1));
    names += '\0' + block.names;
  }
  table[0] = table.size() - 1;
  return absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(table.data()),
                        table.size() * sizeof table[0]),
      head, names, absl::string_view("\0\0", 2));
}

}  // namespace modcast
