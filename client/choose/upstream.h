#ifndef MODCAST_CLIENT_CHOOSE_UPSTREAM_H_
#define MODCAST_CLIENT_CHOOSE_UPSTREAM_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "client/choose/release_chooser.h"
#include "client/remote/preload.h"
#include "client/remote/server.h"

namespace modcast {

// One server, as one token, trust and host name see it. Thread-safe.
class Upstream {
 public:
  Upstream(Access access, const std::string& host, const CacheLayout& layout,
           Manifests& manifests)
      : server_(std::move(access), {.host = host}),
        chooser_(std::bind_front(Resolve, std::ref(server_)), server_.access(),
                 layout, manifests) {}

  Server& server() { return server_; }
  ReleaseChooser& chooser() { return chooser_; }

  // What the server sends on a guess. Null unless someone else holds it.
  std::shared_ptr<Preload> preload() const {
    const absl::MutexLock lock(&mu_);
    return preload_.lock();
  }
  void set_preload(std::weak_ptr<Preload> preload) {
    const absl::MutexLock lock(&mu_);
    preload_ = std::move(preload);
  }

 private:
  Server server_;
  ReleaseChooser chooser_;
  mutable absl::Mutex mu_;
  std::weak_ptr<Preload> preload_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CHOOSE_UPSTREAM_H_
