#include "client/cache/view_note.h"

#include <sys/stat.h>

#include <utility>

#include "client/cache/cache_layout.h"
#include "release/encoding.h"

namespace modcast {
namespace {

constexpr absl::string_view kNoteFormat = "modcast view note 2";
constexpr absl::string_view kFirstNoteFormat = "modcast view note 1";

fs::path NotePath(const fs::path& view) { return view / kBookkeeping / "note"; }

}  // namespace

ViewNote ViewNote::Of(const ViewPlan& plan) {
  ViewNote note{plan.selection().release().id(), plan.spec(),
                plan.layer_name()};
  for (const Unit& unit : plan.units()) {
    note.files.push_back(unit.key);
    for (const Unit::Member& member : unit.members) {
      note.files.insert(note.files.end(), {member.files.digest.Hex(),
                                           member.bytecode.digest.Hex()});
    }
  }
  return note;
}

absl::Status ViewNote::Write(const fs::path& view) const {
  Encoder out(kNoteFormat);
  out.Hash(release);
  EncodeTarget(spec.target, out);
  out.String(layer);
  out.Strings(files);
  out.String(spec.owner);
  out.String(spec.python.native());
  out.String(spec.state.native());
  return ReplaceFileIfDifferent(NotePath(view), std::move(out).Finish());
}

absl::StatusOr<ViewNote> ViewNote::Read(const fs::path& view) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(NotePath(view)));
  const bool is_first = Decoder(kFirstNoteFormat, bytes).ok();
  Decoder in(is_first ? kFirstNoteFormat : kNoteFormat, bytes);
  ViewNote note{.release = in.Hash()};
  const std::string suffix(in.String());
  ASSIGN_OR_RETURN(note.spec.target.interpreter,
                   Interpreter::Parse(suffix, absl::StrCat("2.", in.Number())));
  note.spec.target.bytecode.magic = in.Number(UINT32_MAX);
  note.spec.target.bytecode.optimize = in.Number(UINT32_MAX);
  note.layer = std::string(in.String());
  note.files = in.Strings();
  if (!is_first) {
    note.spec.owner = std::string(in.String());
    note.spec.python = std::string(in.String());
    note.spec.state = std::string(in.String());
  }
  RETURN_IF_ERROR(in.Finish());
  return note;
}

void ViewNote::Touch(const fs::path& view) {
  utimensat(AT_FDCWD, NotePath(view).c_str(), nullptr, 0);
}

absl::Time ViewNote::LastUsed(const fs::path& view) {
  return TimeOf(NotePath(view));
}

}  // namespace modcast
