#ifndef MODCAST_SERVER_NET_OWNED_H_
#define MODCAST_SERVER_NET_OWNED_H_

#include <memory>

namespace modcast {

template <auto Free>
struct FreeWith {
  void operator()(auto* pointer) const { Free(pointer); }
};

// An object of a C library, with the function that frees it.
template <typename T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace modcast

#endif  // MODCAST_SERVER_NET_OWNED_H_
