// Validates the names in an Installation. For an invalid name, each function returns an
// InvalidArgument error that states the required syntax.

#ifndef TRIMTAB_HOST_NAMES_H_
#define TRIMTAB_HOST_NAMES_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"

namespace trimtab {

// The limit of 63 characters on a Service name, minus the length of the suffix "-webhooks".
inline constexpr size_t kMaxInstallationNameLength = 54;

absl::Status CheckNamespaceName(std::string_view name);

// Validates the name of an installation that has no Services. Unlike CheckInstallationName, it
// allows dots.
absl::Status CheckLeaseName(std::string_view name);

// Validates the name of an installation whose Services are named after it, which must be an RFC
// 1035 label.
absl::Status CheckInstallationName(std::string_view name);

}  // namespace trimtab

#endif  // TRIMTAB_HOST_NAMES_H_
