#include "trimtab/client/errors.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

constexpr absl::string_view kServerStatusPayloadUrl = "trimtab.dev/server-status";
constexpr absl::string_view kOutcomeUnknownPayloadUrl = "trimtab.dev/outcome-unknown";

absl::StatusCode ToStatusCode(const meta::v1::Status& status) {
  using Code = absl::StatusCode;
  switch (status.code) {
    case 400:
    case 413:
    case 415:
    case 422:
      return Code::kInvalidArgument;
    case 401:
      return Code::kUnauthenticated;
    case 403:
      return Code::kPermissionDenied;
    case 404:
      // A 404 without an object name means that the resource type is missing.
      return status.details->name.empty() ? Code::kUnimplemented : Code::kNotFound;
    case 409:
      return status.reason == "AlreadyExists" ? Code::kAlreadyExists : Code::kAborted;
    case 410:
      return Code::kOutOfRange;
    case 429:
      return Code::kResourceExhausted;
    default:
      return status.code >= 500 ? Code::kUnavailable : Code::kUnknown;
  }
}

}  // namespace

absl::Status MakeServerError(const meta::v1::Status& server_status) {
  absl::Status status(ToStatusCode(server_status), server_status.message);
  // The payload is text because Status::ToString prints it. It is an lvalue because Clang and GCC
  // mangle the name of Cord's rvalue constructor differently.
  const std::string payload = SanitizeUtf8(ToJson(server_status), SIZE_MAX);
  status.SetPayload(kServerStatusPayloadUrl, absl::Cord(payload));
  return status;
}

meta::v1::Status GetServerStatus(const absl::Status& status) {
  const auto payload = status.GetPayload(kServerStatusPayloadUrl);
  if (!payload) return {};
  return FromJson<meta::v1::Status>(std::string(*payload)).value_or(meta::v1::Status());
}

absl::Status MakeConflictError(std::string message) {
  return MakeServerError({.message = std::move(message), .reason = "Conflict", .code = 409});
}

bool HasCause(const absl::Status& status, std::string_view cause) {
  const meta::v1::Status server = GetServerStatus(status);
  return std::ranges::any_of(server.details->causes, [&](const auto& status_cause) {
    return status_cause.reason == cause;
  });
}

bool IsOutcomeUnknown(const absl::Status& status) {
  return status.GetPayload(kOutcomeUnknownPayloadUrl).has_value();
}

absl::Status MarkOutcomeUnknown(absl::Status status) {
  status.SetPayload(kOutcomeUnknownPayloadUrl, {});
  return status;
}

}  // namespace trimtab
