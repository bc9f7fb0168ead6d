#ifndef MODCAST_CLIENT_CHOOSE_RELEASE_CHOOSER_H_
#define MODCAST_CLIENT_CHOOSE_RELEASE_CHOOSER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/lru_cache.h"
#include "base/threads.h"
#include "client/cache/saved_answers.h"
#include "client/remote/resolve.h"
#include "client/settings/settings.h"

namespace modcast {

// The release that a process is to run.
struct Choice {
  ReleasePtr release;
  int64_t generation = 0;  // Of the move, if the server named one just now.
  bool stale = false;      // The channel may have moved on.
  std::string outage;      // Why the server was not asked, if it is stale.
  std::string warning;     // For the process to show.
};

// Decoded manifests, from the cache. Thread-safe.
class Manifests {
 public:
  explicit Manifests(CacheLayout layout) : layout_(std::move(layout)) {}

  // Null if the manifest is absent or damaged.
  ReleasePtr Find(const Digest& id);

 private:
  static constexpr size_t kMemoryLimit = 2 << 20;

  const CacheLayout layout_;
  LruCache<Digest, const Release> decoded_{kMemoryLimit};
};

// Decides which release a process runs, from what the server says and, when it
// cannot be asked, from what it said before. Thread-safe.
class ReleaseChooser {
 public:
  using AskServer = std::function<absl::StatusOr<Resolved>(
      const Ref&, const ResolveOptions&)>;

  // How long a process waits for the server when it has a release to fall
  // back on.
  static constexpr absl::Duration kFreshnessTimeout = absl::Seconds(2);

  ReleaseChooser(AskServer ask, const Access& access, const CacheLayout& layout,
                 Manifests& manifests);

  // Asks the server what `ref` names, with a call of its own. In an outage the
  // last answer stands in, unless that was a refusal.
  absl::StatusOr<Choice> Resolve(const Ref& ref, const Settings& settings);

  // The release that a parent process runs. The server is asked only if this
  // upstream has not been given it, or has been refused since. With trust, it
  // must have been signed for the channel of the settings.
  absl::StatusOr<Choice> Inherit(const Digest& release,
                                 const Settings& settings);

  // Takes how a download ended, and remembers it if it is a refusal of the
  // token or of `release`. With trust, altered bytes are one, and are returned
  // as one.
  absl::Status NoteFailure(const Digest& release, absl::Status status);

  // The id of the store that last answered, or "".
  std::string store() const { return saved_.Store(); }

 private:
  struct Question {
    // What its answers are recorded under.
    std::string Subject() const;

    Ref ref;
    std::optional<ChannelName> signed_for;  // As in ResolveOptions.
  };

  absl::StatusOr<Choice> Choose(const Question& question,
                                const Settings& settings);
  absl::StatusOr<ReleasePtr> LastKnown(const Question& question);
  // Asks the server, and records its answer. With trust, it asks again if a
  // newer move overtook that answer.
  absl::StatusOr<Resolved> Ask(const Question& question,
                               ResolveOptions options);
  absl::Status Record(const std::string& ref, uint64_t call,
                      const absl::StatusOr<ReleasePtr>& answer)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Records a channel's verified head. Those are ordered by their numbers, as a
  // server chooses which call gets which. Aborted if a newer one has been seen.
  absl::Status RecordHead(const std::string& ref, uint64_t call,
                          const Resolved& head) ABSL_LOCKS_EXCLUDED(mu_);

  SavedAnswers saved_;
  Manifests& manifests_;
  const AskServer ask_;
  std::optional<Verifier> verifier_;  // Set if there is trust.
  // Calls are numbered, so that a slow old answer never replaces a newer one.
  std::atomic<uint64_t> calls_made_ = 0;
  absl::Mutex mu_;
  absl::flat_hash_map<std::string, uint64_t> recorded_ ABSL_GUARDED_BY(mu_);
  ThreadGroup late_asks_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CHOOSE_RELEASE_CHOOSER_H_
