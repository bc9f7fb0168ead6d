#ifndef MODCAST_CLIENT_CACHE_SAVED_ANSWERS_H_
#define MODCAST_CLIENT_CACHE_SAVED_ANSWERS_H_

#include <string>

#include "client/cache/cache_layout.h"
#include "release/release.h"

namespace modcast {

// What one server has told one token with one trust, kept for when it cannot be
// asked. Thread-safe.
class SavedAnswers {
 public:
  SavedAnswers(const CacheLayout& layout, const Digest& access_key);

  // The last answer to `ref`: a release's id, a
  // refusal, or NotFound if there is none.
  absl::StatusOr<Digest> LastAnswer(const std::string& ref) const;
  // Keeps the manifest, and notes that this upstream was given the release.
  absl::Status RecordRelease(const Release& release);
  // That too, and writes only what has changed.
  absl::Status RecordAnswer(const std::string& ref, const Release& release);
  absl::Status Forget(const std::string& ref);

  // Unauthenticated refuses the token, and so every ref; PermissionDenied
  // refuses just this one. On disk before it returns.
  absl::Status RecordRefusal(const std::string& ref,
                             const absl::Status& refusal);
  // OK unless the token itself was refused.
  absl::Status TokenRefusal() const;
  absl::Status LiftTokenRefusal();

  // The one release that this upstream was given whose id starts with `hex`.
  // Files are shared between upstreams; the right to use them is not.
  absl::StatusOr<Digest> FindGiven(const std::string& hex) const;

  // The store that last answered, in hex; "" if none has said.
  std::string Store() const;
  absl::Status RecordStore(const Digest& store);

 private:
  fs::path AnswerPath(const std::string& ref) const;

  const fs::path directory_;
  const fs::path manifests_;
};

// A manifest that RecordRelease stored.
absl::StatusOr<ReleasePtr> ReadManifest(const CacheLayout& layout,
                                        const Digest& id);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_SAVED_ANSWERS_H_
