#ifndef TRIMTAB_CACHE_USER_CALLBACK_H_
#define TRIMTAB_CACHE_USER_CALLBACK_H_

#include <exception>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/wire/record.h"

namespace trimtab::cache_internal {

// Runs a user callback for one object. An exception is logged, and affects no other object.
inline void InvokeUserCallback(std::string_view description, const Resource& resource,
                               const Record& record, absl::FunctionRef<void()> callback) {
  std::string reason = "exception not derived from std::exception";
  try {
    return callback();
  } catch (const std::exception& error) {
    reason = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): logged below.
  }
  LogError(StrCat(description, " threw for ", resource.kind, " ", record.key(), ": ", reason));
}

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_USER_CALLBACK_H_
