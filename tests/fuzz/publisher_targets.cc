// What the publisher is given: wheels, libraries and installed projects.

#include <algorithm>

#include "absl/strings/match.h"
#include "base/text.h"
#include "client/publish/elf.h"
#include "client/publish/project_metadata.h"
#include "client/publish/references.h"
#include "client/publish/site_directory.h"
#include "client/publish/wheel.h"
#include "client/publish/zip_archive.h"
#include "release/names.h"
#include "release/record.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

constexpr char kMetadata[] =
    "Name: My.P\r\nVersion: 1\r\nRequires-Dist: A_b (>=1);\r\n os_name == 'x'"
    "\r\nRequires-Dist: c; extra == 'd'\r\n\r\nName: text";
constexpr char kEntryPoints[] =
    "[console_scripts]\n# note\nrun = p.cli:App.main [x]\n[other]\na = b\n";
constexpr char kRecord[] =
    "p/__init__.py,sha256=AA,0\r\n\"p/a,\"\"b\",,\n../../bin/run,,\n";

bool FuzzZip(absl::string_view input) {
  const File archive = File::Open(WriteScratch("zip", input), O_RDONLY).value();
  const auto members = ListZip(archive);
  if (!Accepted(members)) return false;
  uint64_t total = 0;
  bool all_read = true;
  for (const ZipMember& member : *members) {
    uint64_t size = 0;
    const bool read =
        Accepted(ReadZipMember(archive, member, [&](absl::string_view piece) {
          size += piece.size();
          return absl::OkStatus();
        }));
    REQUIRE(read ? size == member.size : size <= member.size);
    total += read ? member.stored_size : 0;
    all_read &= read;
  }
  // No byte is inflated twice, so deflate's own ratio bounds the work.
  REQUIRE(total <= input.size());
  return all_read;
}

// The wheel's file name, and then each member's name and content. The target
// packs them, since no mutation would get past the checksums.
bool FuzzWheel(absl::string_view input) {
  const std::vector<std::string> parts = absl::StrSplit(input, kSeparator);
  const std::string name = parts[0] + ".whl";
  if (!CheckFileName(name).ok()) return false;
  ZipContents contents;
  for (size_t i = 2; i < parts.size(); i += 2) {
    contents.emplace_back(parts[i - 1], parts[i]);
  }
  const fs::path path = WriteScratch(name, MakeZip(contents));
  const auto workspace = Workspace::Create().value();
  const auto draft = ReadWheel(path, *workspace);
  fs::remove(path);
  if (!Accepted(draft)) return false;
  for (const PathMap* nodes : {&draft->files, &draft->metadata}) {
    for (const auto& [place, node] : *nodes) {
      const fs::path top = *fs::path(place).lexically_normal().begin();
      REQUIRE(top == kSiteRoot || top == kScriptsRoot || top == kDataRoot);
      REQUIRE(Digest::Of(workspace->ReadBlob(node.digest).value()) ==
              node.digest);
    }
  }
  std::vector<Draft> drafts = {*draft};
  drafts[0].distribution.requirements.clear();
  if (!Accepted(RequireReferents(drafts, *workspace))) return false;
  for (const std::string& referent : drafts[0].distribution.requirements) {
    REQUIRE(CheckFileName(referent).ok());
  }
  return true;
}

bool FuzzElf(absl::string_view input) {
  const auto workspace = Workspace::Create().value();
  const std::vector<std::string> directories =
      LibrarySearchPath(workspace->AddBytes(input).value(), *workspace);
  size_t total = 0;
  for (const std::string& directory : directories) {
    REQUIRE(absl::StrContains(input, directory));
    total += directory.size() + 1;
  }
  // An RPATH and a RUNPATH.
  REQUIRE(total <= 2 * input.size());
  return !directories.empty();
}

bool FuzzMetadata(absl::string_view input) {
  for (const std::string& project : RequiredProjects(input)) {
    REQUIRE(!project.empty() && NormalizeProjectName(project) == project);
  }
  const std::vector<std::string> names = HeaderValues(input, "Name");
  for (const std::string& name : names) REQUIRE(!absl::StrContains(name, '\n'));
  return !names.empty();
}

bool FuzzEntryPoints(absl::string_view input) {
  const auto scripts = EntryPointScripts(input);
  if (!Accepted(scripts)) return false;
  for (const auto& [name, program] : *scripts) {
    REQUIRE(CheckFileName(name).ok());
    // No statement can be slipped in.
    REQUIRE(std::ranges::count(program, '\n') == 5 &&
            std::ranges::count(program, '(') == 2 &&
            !absl::StrContains(program, ';'));
  }
  return !scripts->empty();
}

bool FuzzRecord(absl::string_view input) {
  const std::vector<std::string> paths = RecordedPaths(input);
  // What was read is read again from a RECORD of our own.
  std::string record = "first,,\n";
  std::vector<std::string> expected = {"first"};
  for (const std::string& path : paths) {
    record += WriteRecord({}, {}, InSite(path));
    expected.push_back(path);
  }
  REQUIRE(RecordedPaths(record) == expected);
  return !paths.empty();
}

// The RECORD and direct_url.json of a project that pip installed.
bool FuzzInstalledProject(absl::string_view input) {
  const auto [record, origin] = Parts<2>(input);
  WriteScratch("site/p-1.dist-info/RECORD", record);
  WriteScratch("site/p-1.dist-info/direct_url.json", origin);
  static const std::array kFixed = {
      WriteScratch("site/p-1.dist-info/METADATA", kMetadata),
      WriteScratch("site/p/__init__.py", ""),
      WriteScratch("site/bin/run", "#!/usr/bin/python3\n")};
  const auto workspace = Workspace::Create().value();
  DirectoryScanner scanner({}, *workspace);
  const auto site = ReadSiteDirectory(Scratch() / "site", scanner, *workspace);
  if (!Accepted(site)) return false;
  // Whatever RECORD says, the project's code is published once.
  const auto has_code = [](const Draft& draft) {
    return draft.files.contains("site/p/__init__.py");
  };
  REQUIRE(!site->editable_projects.empty() ||
          std::ranges::count_if(site->drafts, has_code) == 1);
  return true;
}

}  // namespace

FuzzTargets PublisherTargets() {
  const ZipContents files = {{"a/", ""}, {"a/b.py", std::string(300, 'x')}};
  const std::string library = MakeElf("$ORIGIN/../q/lib:${ORIGIN}/.:/usr/lib");
  return {
      {"zip",
       FuzzZip,
       {MakeZip(WheelMetadata()), MakeZip(files, {.deflate = true}),
        MakeZip(files, {.deflate = true, .zip64 = true})}},
      {"wheel",
       FuzzWheel,
       {Joined({"p-1-2-py2.py3-none-any", "p-1.dist-info/METADATA", kMetadata,
                "p-1.dist-info/entry_points.txt", kEntryPoints,
                "p-1.data/scripts/tool", "#!python -u\n", "p-1.data/headers/h",
                "", "p-1.data/data/lib/python3/site-packages/x", "", "p.pth",
                "import p\ninner/x\n"}),
        Joined({"renamed", "p-1.dist-info/METADATA", "Name: p\nVersion: 1",
                "p-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any",
                "p-1.data/platlib/p/e.so", library})}},
      {"elf", FuzzElf, {library}},
      {"metadata", FuzzMetadata, {kMetadata}},
      {"entry_points", FuzzEntryPoints, {kEntryPoints}},
      {"record", FuzzRecord, {kRecord}},
      {"installed_project",
       FuzzInstalledProject,
       {kRecord,
        Joined({kRecord,
                R"({"url":"file:///a%20b","dir_info":{"editable":true}})"})}},
  };
}

}  // namespace modcast::fuzz
