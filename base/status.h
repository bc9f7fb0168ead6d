#ifndef MODCAST_BASE_STATUS_H_
#define MODCAST_BASE_STATUS_H_

#include <functional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

// Returns from the enclosing function if `expression` is not OK.
#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status modcast_status = (expression); !modcast_status.ok()) { \
      return modcast_status;                                                \
    }                                                                       \
  } while (false)

// Moves the value of a StatusOr into `target`, or returns its error.
#define ASSIGN_OR_RETURN(target, expression) \
  MODCAST_ASSIGN_OR_RETURN(MODCAST_JOIN(result_, __LINE__), target, expression)

#define MODCAST_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
#define MODCAST_JOIN(a, b) MODCAST_JOIN_EXPANDED(a, b)
#define MODCAST_JOIN_EXPANDED(a, b) a##b

namespace modcast {

// Puts "context: " before an error's message. OK stays OK.
inline absl::Status Annotate(const absl::Status& status,
                             absl::string_view context) {
  if (status.ok()) return status;
  absl::Status longer(status.code(),
                      absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(std::bind_front(&absl::Status::SetPayload, &longer));
  return longer;
}

template <typename T>
absl::StatusOr<T> Annotate(absl::StatusOr<T> result,
                           absl::string_view context) {
  if (result.ok()) return result;
  return Annotate(result.status(), context);
}

// These make an error whose message is the concatenation of their arguments.
template <absl::Status (*make)(absl::string_view)>
inline constexpr auto ErrorWith =
    [](const auto&... pieces) { return make(absl::StrCat(pieces...)); };
inline constexpr auto Invalid = ErrorWith<absl::InvalidArgumentError>;
inline constexpr auto DataLoss = ErrorWith<absl::DataLossError>;
inline constexpr auto FailedPrecondition =
    ErrorWith<absl::FailedPreconditionError>;
inline constexpr auto NotFound = ErrorWith<absl::NotFoundError>;
inline constexpr auto PermissionDenied = ErrorWith<absl::PermissionDeniedError>;
inline constexpr auto Unauthenticated = ErrorWith<absl::UnauthenticatedError>;
inline constexpr auto Unavailable = ErrorWith<absl::UnavailableError>;

// Whether access was denied, as against the server not answering.
inline bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

}  // namespace modcast

#endif  // MODCAST_BASE_STATUS_H_
