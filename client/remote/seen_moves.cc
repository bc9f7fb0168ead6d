#include "client/remote/seen_moves.h"

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace modcast {
namespace {

std::string Fingerprint(absl::string_view bytes) {
  return Digest::Of(bytes).Hex().substr(0, 32);
}

// A record is a symlink's target. That has no data block of its own, so a power
// cut leaves the old record or the new one, with no sync before the rename.
absl::StatusOr<SeenMove> ReadRecord(const fs::path& path) {
  std::error_code error;
  const std::string text = fs::read_symlink(path, error);
  if (error == std::errc::no_such_file_or_directory) return SeenMove();
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, ':');
  SeenMove seen{.fingerprint = parts.second};
  if (absl::SimpleAtoi(parts.first, &seen.generation)) return seen;
  return PermissionDenied(
      "cannot read ", path.string(),
      ", the record of a channel's newest move; remove it to start afresh");
}

}  // namespace

SeenMove SeenMove::Of(const Move& move) {
  return {move.generation, Fingerprint(move.Encode())};
}

absl::Status SeenMove::CheckNotAfter(const Move& move) const {
  if (move.generation > generation || Of(move).fingerprint == fingerprint) {
    return absl::OkStatus();
  }
  const std::string& channel = move.channel.str();
  return PermissionDenied(
      "the server's ", move.Ref(),
      move.generation < generation ? " is older than " : " is not the ",
      channel, "@", generation,
      " that this host has seen; if the server was restored from a backup, run "
      "'modcast reissue ",
      channel, " --after ", generation, " --sign KEY'");
}

fs::path SeenMoves::PathFor(const ChannelName& channel,
                            const PublicKey& key) const {
  return directory_ / Fingerprint(key.bytes() + channel.str());
}

absl::StatusOr<SeenMove> SeenMoves::Newest(const ChannelName& channel,
                                           const Trust& trust) const {
  SeenMove newest;
  for (const auto& [key, name] : trust) {
    ASSIGN_OR_RETURN(SeenMove seen, ReadRecord(PathFor(channel, key)));
    if (seen.generation > newest.generation) newest = std::move(seen);
  }
  return newest;
}

absl::Status SeenMoves::Note(const Move& move, const PublicKey& signer) {
  const fs::path path = PathFor(move.channel, signer);
  ASSIGN_OR_RETURN(SeenMove known, ReadRecord(path));
  if (known.generation >= move.generation) return absl::OkStatus();

  RETURN_IF_ERROR(MakeDirectories(directory_.parent_path(), 0700));
  RETURN_IF_ERROR(MakeDirectories(directory_));
  ASSIGN_OR_RETURN(const File lock, File::Open(directory_, O_RDONLY));
  RETURN_IF_ERROR(lock.Lock());
  ASSIGN_OR_RETURN(known, ReadRecord(path));
  if (known.generation >= move.generation) return absl::OkStatus();
  RETURN_IF_ERROR(ReplaceSymlink(
      path,
      absl::StrCat(move.generation, ":", SeenMove::Of(move).fingerprint)));
  syncs_.Start([this] {
    for (const fs::path& changed : {directory_, directory_.parent_path()}) {
      const absl::StatusOr<File> file = File::Open(changed, O_RDONLY);
      if (file.ok()) file->Sync().IgnoreError();
    }
  });
  return absl::OkStatus();
}

}  // namespace modcast
