#ifndef TRIMTAB_WEBHOOK_CONVERSION_H_
#define TRIMTAB_WEBHOOK_CONVERSION_H_

#include <string>

#include "trimtab/runtime/hooks.h"

namespace trimtab::webhook_internal {

// Converts `object` to `api_version` through the hub version, which is that of `hooks.resource`.
// TypedHooks::Converts states how metadata is merged.
absl::StatusOr<Json> ConvertObject(const Hooks& hooks, const Json& object,
                                   const std::string& api_version);

// Returns the error message for an `api_version` that `hooks` have no converter for.
std::string FormatMissingConverterMessage(const Hooks& hooks, const std::string& api_version);

}  // namespace trimtab::webhook_internal

#endif  // TRIMTAB_WEBHOOK_CONVERSION_H_
