// API server errors as absl::Status. Abseil's predicates identify the common HTTP statuses:
//
//   absl::IsNotFound          404, the object     absl::IsInvalidArgument   400, 413, 415, 422
//   absl::IsUnimplemented     404, the resource   absl::IsUnauthenticated   401
//   absl::IsAlreadyExists     409 AlreadyExists   absl::IsPermissionDenied  403
//   absl::IsAborted           409 Conflict        absl::IsResourceExhausted 429
//   absl::IsOutOfRange        410                 absl::IsUnavailable       5xx, or no connection

#ifndef TRIMTAB_CLIENT_ERRORS_H_
#define TRIMTAB_CLIENT_ERRORS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "trimtab/api/meta_v1.h"

namespace trimtab {

// Converts a Status object from the server to an error that carries it as a payload.
absl::Status MakeServerError(const meta::v1::Status& server_status);

// Returns the Status object that `status` carries. Empty if the error is not from a server.
meta::v1::Status GetServerStatus(const absl::Status& status);

// Returns the reason of the server's Status, such as "Conflict" or "Invalid".
inline std::string ReasonOf(const absl::Status& status) { return GetServerStatus(status).reason; }

inline bool IsConflict(const absl::Status& status) { return ReasonOf(status) == "Conflict"; }

// Returns an error for which IsConflict is true, for a conflict that the client has detected.
absl::Status MakeConflictError(std::string message);

// Whether the details of the server's Status list `cause`, such as "NamespaceTerminating".
bool HasCause(const absl::Status& status, std::string_view cause);

// Whether a write may have taken effect although it failed. Read the object before retrying.
bool IsOutcomeUnknown(const absl::Status& status);
// Returns `status` with a payload that makes IsOutcomeUnknown true.
absl::Status MarkOutcomeUnknown(absl::Status status);

inline absl::Status IgnoreNotFound(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_ERRORS_H_
