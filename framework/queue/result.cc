#include "trimtab/queue/result.h"

#include "absl/strings/cord.h"

namespace trimtab {
namespace {

constexpr absl::string_view kQuietPayloadUrl = "trimtab.dev/quiet";
constexpr absl::string_view kTerminalPayloadUrl = "trimtab.dev/terminal";

}  // namespace

absl::Status Quiet(absl::Status status) {
  status.SetPayload(kQuietPayloadUrl, {});
  return status;
}

absl::Status Terminal(absl::Status status) {
  status.SetPayload(kTerminalPayloadUrl, {});
  return status;
}

Result RetryWithin(absl::Duration max_delay, absl::Status error) {
  error.ErasePayload(kTerminalPayloadUrl);
  Result result(std::move(error));
  result.again_after_ = max_delay;
  return result;
}

bool IsQuiet(const absl::Status& status) { return status.GetPayload(kQuietPayloadUrl).has_value(); }
bool IsTerminal(const absl::Status& status) {
  return status.GetPayload(kTerminalPayloadUrl).has_value();
}

}  // namespace trimtab
