#include "server/postgres/libpq.h"

#include <dlfcn.h>

namespace modcast::sql {
namespace {

absl::Status Missing() {
  return FailedPrecondition("--database needs libpq 14 or later (", dlerror(),
                            "); install it: on Debian, the package libpq5");
}

absl::StatusOr<const Libpq*> LoadOnce() {
  void* const library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Missing();
  static Libpq pq;
#define MODCAST_FIND(name)                                              \
  pq.name = reinterpret_cast<decltype(pq.name)>(dlsym(library, #name)); \
  if (pq.name == nullptr) return Missing();
  MODCAST_LIBPQ_FUNCTIONS(MODCAST_FIND)
#undef MODCAST_FIND
  return &pq;
}

}  // namespace

absl::StatusOr<const Libpq*> Libpq::Load() {
  static const auto* const loaded = new auto(LoadOnce());
  return *loaded;
}

}  // namespace modcast::sql
