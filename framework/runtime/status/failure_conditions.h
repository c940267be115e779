// Marks the object of a failed sync as not ready, until a sync of it succeeds.

#ifndef TRIMTAB_RUNTIME_STATUS_FAILURE_CONDITIONS_H_
#define TRIMTAB_RUNTIME_STATUS_FAILURE_CONDITIONS_H_

#include <string>

#include "status/status_schema.h"

namespace trimtab::runtime_internal {

// Returns whether `status` is ready by the rules of ReadinessOf for custom resources. Ignores
// observedGeneration.
bool IsStatusReady(const Json& status);

// Sets and clears the conditions that report a failed sync of one processor.
class FailureConditions {
 public:
  FailureConditions(const StatusSchema& schema, std::string_view processor);

  // Returns false only if Clear would change nothing. Does not decode `object`.
  static bool MayBePresent(const Record& object);

  // Reports `error` in `status`: changes Ready from True to Unknown or, if `status` counts as ready
  // without a Ready condition, adds Reconciling=True.
  void Set(Json& status, std::string_view error) const;

  // Returns whether `status` has a condition that Set wrote.
  bool ArePresent(const Json& status) const;
  // Reverts the conditions that Set wrote in `status`.
  void Clear(Json& status) const;

 private:
  bool IsFailureCondition(const Json& status, std::string_view type) const;

  const StatusSchema schema_;
  // The prefix names the processor, so that it doesn't clear the failure conditions of another
  // processor of the same kind.
  const std::string message_prefix_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_FAILURE_CONDITIONS_H_
