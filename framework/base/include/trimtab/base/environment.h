#ifndef TRIMTAB_BASE_ENVIRONMENT_H_
#define TRIMTAB_BASE_ENVIRONMENT_H_

#include <cstdlib>
#include <string>

namespace trimtab::internal {

// Returns the value of the environment variable `name`, or an empty string if it is unset.
inline std::string GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no layer calls setenv.
  return value != nullptr ? value : "";
}

}  // namespace trimtab::internal

#endif  // TRIMTAB_BASE_ENVIRONMENT_H_
