#ifndef TRIMTAB_CONTROLLERS_PACKAGE_TIMEOUT_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_TIMEOUT_H_

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace trimtab::package {

// Parses `text`, an already validated spec.timeout or --timeout. Returns 5 minutes if `text` is not
// set.
inline absl::Duration ParseTimeout(const std::optional<std::string>& text) {
  absl::Duration timeout;
  return absl::ParseDuration(text.value_or(""), &timeout) ? timeout : absl::Minutes(5);
}

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_TIMEOUT_H_
