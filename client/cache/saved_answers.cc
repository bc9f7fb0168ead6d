#include "client/cache/saved_answers.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/strip.h"

namespace modcast {
namespace {

constexpr char kTokenRefusal[] = "token-refused";
constexpr char kStore[] = "store";
constexpr absl::string_view kRefused = "refused: ";

}  // namespace

SavedAnswers::SavedAnswers(const CacheLayout& layout, const Digest& access_key)
    : directory_(layout.upstream(access_key)), manifests_(layout.manifests()) {}

fs::path SavedAnswers::AnswerPath(const std::string& ref) const {
  return directory_ / ("ref-" + CacheKey(ref));
}

absl::StatusOr<Digest> SavedAnswers::LastAnswer(const std::string& ref) const {
  const std::string text = ReadFile(AnswerPath(ref)).value_or("");
  if (absl::string_view reason = text; absl::ConsumePrefix(&reason, kRefused)) {
    return PermissionDenied(reason);
  }
  absl::StatusOr<Digest> id = Digest::FromHex(text);
  return id.ok() ? id : NotFound("no answer is on record");
}

absl::Status SavedAnswers::RecordRelease(const Release& release) {
  const std::string id = release.id().Hex();
  RETURN_IF_ERROR(MakeDirectories(directory_));
  RETURN_IF_ERROR(MakeDirectories(manifests_));
  RETURN_IF_ERROR(ReplaceFileIfDifferent(manifests_ / id, release.manifest()));
  return ReplaceFileIfDifferent(directory_ / id, "");
}

absl::Status SavedAnswers::RecordAnswer(const std::string& ref,
                                        const Release& release) {
  RETURN_IF_ERROR(RecordRelease(release));
  RETURN_IF_ERROR(ReplaceFileIfDifferent(AnswerPath(ref), release.id().Hex()));
  // The server serves the release, so a yank of it has been lifted.
  const std::string id = release.id().Hex();
  return absl::IsPermissionDenied(LastAnswer(id).status())
             ? RemoveFile(AnswerPath(id))
             : absl::OkStatus();
}

std::string SavedAnswers::Store() const {
  std::error_code absent;
  return fs::read_symlink(directory_ / kStore, absent);
}

absl::Status SavedAnswers::RecordStore(const Digest& store) {
  if (Store() == store.Hex()) return absl::OkStatus();
  RETURN_IF_ERROR(MakeDirectories(directory_));
  return ReplaceSymlink(directory_ / kStore, store.Hex());
}

absl::Status SavedAnswers::LiftTokenRefusal() {
  return RemoveFile(directory_ / kTokenRefusal);
}

absl::Status SavedAnswers::Forget(const std::string& ref) {
  if (const absl::StatusOr<Digest> id = FindGiven(ref); id.ok()) {
    RETURN_IF_ERROR(RemoveFile(directory_ / id->Hex()));
  }
  return RemoveFile(AnswerPath(ref));
}

absl::Status SavedAnswers::RecordRefusal(const std::string& ref,
                                         const absl::Status& refusal) {
  // A token that never worked has nothing cached to withhold.
  if (absl::IsUnauthenticated(refusal) && !Exists(directory_)) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(MakeDirectories(directory_));
  return ReplaceFileIfDifferent(
      absl::IsUnauthenticated(refusal) ? directory_ / kTokenRefusal
                                       : AnswerPath(ref),
      absl::StrCat(kRefused, refusal.message()), {.sync = true});
}

absl::Status SavedAnswers::TokenRefusal() const {
  const absl::StatusOr<std::string> text = ReadFile(directory_ / kTokenRefusal);
  if (!text.ok()) return absl::OkStatus();
  return Unauthenticated(absl::StripPrefix(*text, kRefused));
}

absl::StatusOr<Digest> SavedAnswers::FindGiven(const std::string& hex) const {
  if (Exists(directory_ / hex)) return Digest::FromHex(hex);
  ASSIGN_OR_RETURN(auto entries, ListDirectory(directory_));
  std::erase_if(entries, [&](const fs::directory_entry& entry) {
    return !entry.path().filename().string().starts_with(hex);
  });
  if (entries.size() != 1) return NotFound("no such release");
  return Digest::FromHex(entries[0].path().filename().string());
}

absl::StatusOr<ReleasePtr> ReadManifest(const CacheLayout& layout,
                                        const Digest& id) {
  ASSIGN_OR_RETURN(const auto manifest,
                   ReadFile(layout.manifests() / id.Hex()));
  return Release::Decode(id, manifest);
}

}  // namespace modcast
