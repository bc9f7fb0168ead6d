#ifndef MODCAST_CLIENT_FETCH_PREDICTOR_H_
#define MODCAST_CLIENT_FETCH_PREDICTOR_H_

#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/lru_cache.h"
#include "base/threads.h"
#include "client/fetch/installer.h"

namespace modcast {

// Fetches what a program imported on other hosts, before it asks. A wrong guess
// costs time, and a failure nothing: the import itself will say why.
// Thread-safe.
class Predictor {
 public:
  struct Guess {
    // Top-level names, in order of use.
    std::shared_future<std::vector<std::string>> names;
    // Is held here until the jobs that want it have started.
    std::shared_ptr<Preload> preload;
  };

  Predictor(CacheLayout layout, Installer& installer)
      : layout_(std::move(layout)), installer_(installer) {}

  // Asks the server about `program`, without waiting. The names are not valid
  // if it has been asked before.
  Guess Ask(const std::shared_ptr<Upstream>& upstream,
            const std::string& program);

  // Has the server send the files too, as the preload of `upstream`. Only the
  // first call does, and only to an empty cache: the server would resend what
  // is there.
  std::shared_ptr<Preload> AskForPreload(
      const std::shared_ptr<Upstream>& upstream, const Ref& ref,
      const std::string& program, const Target& target);
  // Starts on `guess` once it has come, in the view and upstream of `order`.
  void Fetch(Guess guess, Installer::Order order);

  // Tells the server that `module` is wanted, and starts on what `program`, if
  // it is not empty, is likely to want next.
  void NoteImport(const std::string& program, const std::string& module,
                  Installer::Order order);

 private:
  static constexpr size_t kMaxPrograms = 1000;

  void Start(absl::Span<const std::string> names, Installer::Order order);

  const CacheLayout layout_;
  Installer& installer_;
  std::atomic<bool> has_asked_for_preload_ = false;
  // By access key and program.
  LruCache<std::pair<Digest, std::string>, const bool> asked_{kMaxPrograms};
  ThreadGroup calls_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_PREDICTOR_H_
