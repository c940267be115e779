#ifndef TRIMTAB_CONTROLLERS_OPERATOR_OPERATION_H_
#define TRIMTAB_CONTROLLERS_OPERATOR_OPERATION_H_

#include <optional>
#include <string>

#include "servicebinding.h"
#include "trimtab/runtime/context.h"

namespace trimtab::package {

// The size to which a failure message in a binding's status is truncated.
inline constexpr size_t kMaxStatusMessageBytes = 4096;

// An operation is one install, upgrade, rollback or uninstall. This class reads and writes its
// progress, a binding's status.operation, during one sync. Each change is stored before the call
// returns, so a restarted operator or a new leader never reruns a finished hook or Job.
class Operation {
 public:
  Operation(Context& ctx, const v1alpha1::ServiceBinding& binding);

  // Returns the ID that Begin assigns for `action`.
  std::string MakeId(const std::string& action) const;

  // Stores a new operation for `action`: "Install", "Upgrade", "Rollback" or "Uninstall". Does
  // nothing if that operation has begun already.
  absl::Status Begin(const std::string& action);

  const std::string& id() const { return operation_status_.id; }
  const std::string& action() const { return operation_status_.action; }

  // Returns the operation's Helm hook event, such as "pre-upgrade". `timing` is "pre" or "post".
  std::string GetHookEvent(std::string_view timing) const;

  // Whether the binding's phase has missed its deadline, or is Failed.
  bool HasTimedOutOrFailed() const;

  // Whether the current operation has completed `step`: a hook event, a single hook, or a Job.
  bool IsStepCompleted(const std::string& step) const;
  absl::Status CompleteStep(const std::string& step);

  const std::optional<std::string>& hook_failure() const { return operation_status_.hook_failure; }
  absl::Status RecordHookFailure(std::string_view message);

 private:
  absl::Status WriteStatus();

  Context& ctx_;
  const v1alpha1::ServiceBinding& binding_;
  v1alpha1::ServiceBindingStatusOperation operation_status_;
};

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_OPERATOR_OPERATION_H_
