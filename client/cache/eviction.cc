#include "client/cache/eviction.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/time/clock.h"
#include "client/cache/view_note.h"
#include "client/cache/written_files.h"

namespace modcast {
namespace {

absl::flat_hash_set<std::string> PinnedViews(const CacheLayout& layout) {
  absl::flat_hash_set<std::string> names;
  for (const fs::path& pin : EntriesOf(layout.pins())) {
    std::error_code gone;
    const fs::path inside =
        fs::canonical(pin, gone).lexically_relative(layout.views());
    if (gone || inside.empty() || *inside.begin() == "..") {
      unlink(pin.c_str());
    } else {
      names.insert(*inside.begin());
    }
  }
  return names;
}

// By a program that is not Python, and so has no log.
bool IsHeld(const fs::path& view) {
  const absl::StatusOr<File> directory = File::Open(view, O_RDONLY);
  return directory.ok() && !directory->TryLock().value_or(true);
}

struct Candidate {
  fs::path path;
  absl::Time used;
  ViewNote note;
};

// Removes a file, or takes a directory out of sight.
absl::Status Discard(const CacheLayout& layout, const fs::path& path) {
  // Unlike a rename, this needs no room on the disk.
  if (RemoveFile(path).ok()) return absl::OkStatus();
  const fs::path hidden = layout.evicted() / path.filename();
  return Rename(path, Exists(hidden) ? TemporarySibling(hidden) : hidden);
}

absl::Status SaveAndRemove(const CacheLayout& layout, const fs::path& path,
                           Evicted& evicted) {
  WrittenFiles written(layout, path);
  RETURN_IF_ERROR(written.Save(path));
  evicted.saved_files += written.count();
  if (written.count() > 0) evicted.saved_in.insert(written.destination());
  // What is in staging can be deleted unseen, if this is cut short.
  fs::path doomed = TemporarySibling(layout.staging() / "");
  if (!Rename(path, doomed).ok()) doomed = path;
  std::error_code error;
  fs::remove_all(doomed, error);
  return error ? FileError("remove", doomed, error) : absl::OkStatus();
}

// Deletes what is out of sight, once the files that programs wrote are saved.
absl::Status RemoveHidden(const CacheLayout& layout, Evicted& evicted) {
  const std::vector<fs::directory_entry> hidden = EntriesOf(layout.evicted());
  if (hidden.empty()) return absl::OkStatus();
  // Or a power cut could bring their markers back, without all of their files.
  for (const fs::path& path : {layout.views(), layout.layers()}) {
    ASSIGN_OR_RETURN(const File parent, File::Open(path, O_RDONLY));
    RETURN_IF_ERROR(parent.Sync());
  }
  absl::Status failure;
  for (const fs::path& path : hidden) {
    failure.Update(SaveAndRemove(layout, path, evicted));
  }
  return failure;
}

// No view names a dot-file that is being written, or a manifest that has only
// just been resolved.
bool MayBeAboutToBeUsed(const CacheLayout& layout, const fs::path& path) {
  return (path.filename().native()[0] == '.' ||
          path.parent_path() == layout.manifests()) &&
         absl::Now() - TimeOf(path) < absl::Hours(1);
}

absl::Status DiscardUnneeded(const CacheLayout& layout,
                             absl::Span<const Candidate> views) {
  absl::flat_hash_set<std::string> needed;
  for (const Candidate& view : views) {
    needed.insert(
        {view.path.filename(), view.note.layer, view.note.release.Hex()});
    needed.insert(view.note.files.begin(), view.note.files.end());
  }
  for (const fs::path& directory :
       {layout.layers(), layout.indexes(), layout.bytecode(), layout.trees(),
        layout.manifests(), layout.current()}) {
    for (const fs::path& path : EntriesOf(directory)) {
      // A link goes with its target.
      std::error_code plain;
      const fs::path target = fs::read_symlink(path, plain);
      const std::string name = plain ? path.filename() : target;
      if (needed.contains(name) || MayBeAboutToBeUsed(layout, path)) continue;
      RETURN_IF_ERROR(Discard(layout, path));
    }
  }
  return absl::OkStatus();
}

// Discards what no view needs, and with `take_views` first some of the views.
// Returns how many.
absl::StatusOr<size_t> DiscardSome(const CacheLayout& layout,
                                   absl::Mutex& in_use,
                                   RunningLister list_running, bool spare_last,
                                   bool take_views) {
  const absl::WriterMutexLock lock(&in_use);
  ASSIGN_OR_RETURN(const auto running, list_running());
  const absl::flat_hash_set<std::string> pinned = PinnedViews(layout);
  std::vector<Candidate> views;
  for (const fs::path& path : EntriesOf(layout.views())) {
    // A view with no note was never opened whole, so nobody has been given it.
    // One whose note cannot be read just now may be in use.
    const absl::StatusOr<ViewNote> note = ViewNote::Read(path);
    if (absl::IsInternal(note.status()) && IsDirectory(path)) {
      return note.status();
    }
    Candidate& view = views.emplace_back(
        Candidate{path, ViewNote::LastUsed(path), note.value_or(ViewNote())});
    if (pinned.contains(path.filename().native()) ||
        running.contains(view.note.release) || IsHeld(path)) {
      view.used = absl::InfiniteFuture();
    }
  }
  std::ranges::sort(views, {}, &Candidate::used);
  const auto used_before = [&](absl::Time time) {
    return static_cast<size_t>(
        std::ranges::lower_bound(views, time, {}, &Candidate::used) -
        views.begin());
  };
  size_t evictable = used_before(absl::Now() - kViewGraceTime);
  if (spare_last && evictable > 0 &&
      evictable == used_before(absl::InfiniteFuture()))
    --evictable;
  // Measuring costs a walk of the cache, so many views go between two of those.
  const size_t count = take_views ? (evictable + 3) / 4 : 0;
  for (size_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(Discard(layout, views[i].path));
  }
  RETURN_IF_ERROR(
      DiscardUnneeded(layout, absl::MakeConstSpan(views).subspan(count)));
  return count;
}

}  // namespace

absl::Status PinThroughLink(const CacheLayout& layout, const fs::path& link) {
  RETURN_IF_ERROR(MakeDirectories(layout.pins()));
  return ReplaceSymlink(layout.pins() / CacheKey(link.native()), link);
}

uint64_t DiskUsage(const fs::path& directory) {
  constexpr uint64_t kBlockSize = 512;
  uint64_t size = 0;
  absl::flat_hash_set<ino_t> shared;
  for (std::vector<fs::path> queue = {directory}; !queue.empty();) {
    const fs::path next = std::move(queue.back());
    queue.pop_back();
    for (const fs::path& path : EntriesOf(next)) {
      struct stat info;
      if (lstat(path.c_str(), &info) != 0) continue;
      if (S_ISDIR(info.st_mode)) queue.push_back(path);
      if (S_ISDIR(info.st_mode) || info.st_nlink == 1 ||
          shared.insert(info.st_ino).second) {
        size += kBlockSize * info.st_blocks;
      }
    }
  }
  return size;
}

absl::StatusOr<Evicted> Evict(const CacheLayout& layout, uint64_t capacity,
                              absl::Mutex& in_use, RunningLister list_running,
                              bool spare_last) {
  Evicted evicted{.size = DiskUsage(layout.root())};
  absl::Status failure;
  // First comes what an eviction that was cut short has left.
  for (bool take_views = false; evicted.size > capacity; take_views = true) {
    const absl::StatusOr<size_t> count =
        DiscardSome(layout, in_use, list_running, spare_last, take_views);
    // What cannot be saved stays, and must not keep the rest.
    failure = RemoveHidden(layout, evicted);
    RETURN_IF_ERROR(count.status());
    if (take_views && *count == 0) break;
    evicted.views += *count;
    evicted.size = DiskUsage(layout.root());
  }
  RETURN_IF_ERROR(failure);
  return evicted;
}

}  // namespace modcast
