#include "tests/fuzz/samples.h"

#include <elf.h>
#include <zlib.h>

#include <cstdint>

namespace modcast::fuzz {
namespace {

// As they are in memory, which the formats share on a little-endian machine.
template <typename... Values>
std::string Packed(const Values&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) +
          ...);
}

std::string Deflate(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stream(size, '\0');
  compress(reinterpret_cast<Bytef*>(stream.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return stream.substr(2, size - 6);  // Without zlib's header and checksum.
}

}  // namespace

std::string MakeZip(const ZipContents& contents, ZipStyle style) {
  const auto narrow = [&](uint64_t number) -> uint32_t {
    return style.zip64 ? UINT32_MAX : number;
  };
  std::string zip;
  std::string directory;
  for (const auto& [name, bytes] : contents) {
    const std::string stored = style.deflate ? Deflate(bytes) : bytes;
    const std::string extra =
        style.zip64 ? Packed(uint16_t{1}, uint16_t{24}, bytes.size(),
                             stored.size(), zip.size())
                    : "";
    const uint32_t checksum =
        crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const uint16_t method = style.deflate ? Z_DEFLATED : 0;
    const std::string shared =
        Packed(uint16_t{45}, uint16_t{0}, method, uint32_t{0}, checksum,
               narrow(stored.size()), narrow(bytes.size()),
               static_cast<uint16_t>(name.size()),
               static_cast<uint16_t>(extra.size()));
    directory += "PK\1\2\55\3" + shared +
                 Packed(uint64_t{0}, uint16_t{0100644}, narrow(zip.size())) +
                 name + extra;
    zip += "PK\3\4" + shared + name + extra + stored;
  }
  std::string end;
  if (style.zip64) {
    end = "PK\6\6" +
          Packed(uint64_t{44}, uint32_t{0}, uint64_t{0}, contents.size(),
                 contents.size(), directory.size(), zip.size()) +
          "PK\6\7" +
          Packed(uint32_t{0}, zip.size() + directory.size(), uint32_t{1});
  }
  const uint16_t count = contents.size();
  return zip + directory + end + "PK\5\6" +
         Packed(uint32_t{0}, count, count, narrow(directory.size()),
                narrow(zip.size()), uint16_t{0});
}

ZipContents WheelMetadata() {
  return {{"p-1.dist-info/METADATA", "Name: p\nVersion: 1\n"}};
}

std::string MakeElf(const std::string& runpath, size_t copies) {
  const uint64_t dynamic_at =
      sizeof(Elf64_Ehdr) + (copies + 1) * sizeof(Elf64_Phdr);
  const uint64_t dynamic_size = (copies + 1) * sizeof(Elf64_Dyn);
  const uint64_t strings_at = dynamic_at + dynamic_size;
  std::string elf = Packed(
      Elf64_Ehdr{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                 .e_phoff = sizeof(Elf64_Ehdr),
                 .e_phnum = static_cast<uint16_t>(copies + 1)},
      Elf64_Phdr{.p_type = PT_DYNAMIC,
                 .p_offset = dynamic_at,
                 .p_filesz = dynamic_size});
  std::string entries = Packed(Elf64_Dyn{DT_STRTAB, {strings_at}});
  for (size_t i = 0; i < copies; ++i) {
    elf += Packed(Elf64_Phdr{.p_type = PT_LOAD, .p_filesz = strings_at + 1});
    entries += Packed(Elf64_Dyn{DT_RUNPATH, {0}});
  }
  return elf + entries + runpath + '\0';
}

}  // namespace modcast::fuzz
