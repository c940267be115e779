#include "handler.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "profile.h"
#include "trimtab/api/text.h"

namespace trimtab::cmd {
namespace {

absl::StatusOr<Profile> CollectRequestedProfile(const Cancellation& stop,
                                                const ServerRequest& request) {
  constexpr int kMaxSeconds = 300;
  if (request.path == "/debug/pprof/heap") return CollectHeapProfile();
  if (request.path != "/debug/pprof/profile")
    return absl::NotFoundError("the profiles are /debug/pprof/profile and /debug/pprof/heap");
  int seconds = 30;
  for (absl::string_view parameter : absl::StrSplit(request.query, '&')) {
    if (absl::ConsumePrefix(&parameter, "seconds=") &&
        (!absl::SimpleAtoi(parameter, &seconds) || seconds < 1 || seconds > kMaxSeconds)) {
      return absl::InvalidArgumentError(
          StrCat("seconds must be an integer from 1 to ", kMaxSeconds));
    }
  }
  return CollectCpuProfile(absl::Seconds(seconds), stop);
}

int GetHttpStatus(const absl::Status& error) {
  if (absl::IsInvalidArgument(error)) return 400;
  if (absl::IsNotFound(error)) return 404;
  return absl::IsAlreadyExists(error) || absl::IsFailedPrecondition(error) ? 409 : 500;
}

}  // namespace

ServerResponse HandleProfileRequest(const Cancellation& stop, const ServerRequest& request) {
  const absl::StatusOr<Profile> profile = CollectRequestedProfile(stop, request);
  if (profile.ok()) return {200, EncodeProfile(*profile), "application/octet-stream"};
  // pprof prints the body of an error only if it has this header.
  return {.status = GetHttpStatus(profile.status()),
          .body = StrCat(profile.status().message(), "\n"),
          .headers = {{"X-Go-Pprof", "1"}}};
}

}  // namespace trimtab::cmd
