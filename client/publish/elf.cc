#include "client/publish/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_split.h"
#include "release/limits.h"

namespace modcast {
namespace {

// Up to `count` items from `offset`; fewer if the file ends first.
template <typename T>
std::vector<T> ReadItems(const Node& file, Workspace& workspace,
                         uint64_t offset, uint64_t count) {
  if (offset >= file.size) return {};
  count = std::min(
      {count, (file.size - offset) / sizeof(T), kChunkSize / sizeof(T)});
  const std::string bytes =
      workspace.ReadPart(file.digest, offset, count * sizeof(T)).value_or("");
  std::vector<T> items(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<char*>(items.data()));
  return items;
}

}  // namespace

std::vector<std::string> LibrarySearchPath(const Node& file,
                                           Workspace& workspace) {
  constexpr uint64_t kLongestPath = 16 << 10;
  const auto header = ReadItems<Elf64_Ehdr>(file, workspace, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64 ||
      header[0].e_ident[EI_DATA] != ELFDATA2LSB) {
    return {};
  }
  const auto segments = ReadItems<Elf64_Phdr>(
      file, workspace, header[0].e_phoff, header[0].e_phnum);
  const auto dynamic =
      std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (dynamic == segments.end()) return {};
  const auto entries =
      ReadItems<Elf64_Dyn>(file, workspace, dynamic->p_offset,
                           dynamic->p_filesz / sizeof(Elf64_Dyn));
  const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (strings == entries.end()) return {};

  std::vector<std::string> directories;
  // One entry of each kind counts, so that repeats cannot multiply the work.
  for (const Elf64_Sxword tag : {DT_RPATH, DT_RUNPATH}) {
    const auto entry = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
    if (entry == entries.end()) continue;
    const uint64_t address = strings->d_un.d_ptr + entry->d_un.d_val;
    const auto segment =
        std::ranges::find_if(segments, [&](const Elf64_Phdr& candidate) {
          return candidate.p_type == PT_LOAD &&
                 address - candidate.p_vaddr < candidate.p_filesz;
        });
    if (segment == segments.end()) continue;
    auto text = ReadItems<char>(file, workspace,
                                segment->p_offset + address - segment->p_vaddr,
                                kLongestPath);
    text.push_back('\0');
    for (const absl::string_view directory : absl::StrSplit(text.data(), ':')) {
      directories.emplace_back(directory);
    }
  }
  return directories;
}

}  // namespace modcast
