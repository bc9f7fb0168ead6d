#ifndef MODCAST_RELEASE_SECRETS_H_
#define MODCAST_RELEASE_SECRETS_H_

#include <string>

namespace modcast {

// What a token starts with.
inline constexpr char kTokenPrefix[] = "modcast_";

// `text` without any token or database password, for a message that quotes what
// a user typed in the wrong place.
std::string WithoutSecrets(std::string text);

}  // namespace modcast

#endif  // MODCAST_RELEASE_SECRETS_H_
