#include "trimtab/api/status.h"

#include "absl/strings/cord.h"
#include "trimtab/api/text.h"

namespace trimtab {

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), ToAbslStringView(message));
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& payload) { result.SetPayload(name, payload); });
  return result;
}

absl::Status Annotate(const absl::Status& status, std::string_view context) {
  return status.ok() ? status : WithMessage(status, StrCat(context, ": ", status.message()));
}

absl::Status WithRemedy(const absl::Status& status, std::string_view remedy) {
  return status.ok() ? status : WithMessage(status, StrCat(status.message(), "; ", remedy));
}

}  // namespace trimtab
