// Reads and writes whole files. Errors name the path and the cause.

#ifndef TRIMTAB_API_FILES_H_
#define TRIMTAB_API_FILES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace trimtab {

inline constexpr size_t kMaxFileBytes = size_t{256} << 20;

// Returns NotFound if `path` doesn't exist, and InvalidArgument if its size exceeds kMaxFileBytes.
absl::StatusOr<std::string> ReadFile(const std::string& path);
absl::StatusOr<std::string> ReadStandardInput();

absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace trimtab

#endif  // TRIMTAB_API_FILES_H_
