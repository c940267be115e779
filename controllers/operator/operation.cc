#include "operation.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "package/policy.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab::package {

Operation::Operation(Context& ctx, const v1alpha1::ServiceBinding& binding)
    : ctx_(ctx), binding_(binding), operation_status_(*binding.status.operation) {}

std::string Operation::MakeId(const std::string& action) const {
  // A new ID starts a new operation. An uninstall's ID contains spec.attempt, so only that field
  // restarts it. Other IDs contain the generation, so any spec edit restarts the operation.
  const int64_t number =
      action == "Uninstall" ? binding_.spec.attempt.value_or(1) : binding_.metadata.generation;
  return StrCat(binding_.metadata.uid.substr(0, 8), "-", action, "-", number);
}

absl::Status Operation::Begin(const std::string& action) {
  if (id() == MakeId(action)) return absl::OkStatus();
  // A retried uninstall does not repeat completed pre-delete hooks, because the objects that those
  // hooks need may already be deleted.
  const bool should_skip_pre_delete = action == "Uninstall" && IsStepCompleted("pre-delete");
  operation_status_ = {.action = action, .id = MakeId(action)};
  if (should_skip_pre_delete) operation_status_.completed_steps = {"pre-delete"};
  return WriteStatus();
}

std::string Operation::GetHookEvent(std::string_view timing) const {
  return StrCat(timing, "-", GetHookAction(action(), binding_.status.inventory));
}

bool Operation::HasTimedOutOrFailed() const {
  const absl::StatusOr<MicroTime> deadline =
      MicroTime::Parse(binding_.status.phase_deadline.value_or(""));
  return binding_.status.phase == "Failed" ||
         (binding_.status.phase_deadline && deadline.ok() && deadline->time() <= absl::Now());
}

bool Operation::IsStepCompleted(const std::string& step) const {
  return std::ranges::contains(operation_status_.completed_steps, step);
}

absl::Status Operation::CompleteStep(const std::string& step) {
  if (IsStepCompleted(step)) return absl::OkStatus();
  operation_status_.completed_steps.push_back(step);
  return WriteStatus();
}

absl::Status Operation::RecordHookFailure(std::string_view message) {
  operation_status_.hook_failure = SanitizeUtf8(ctx_.Redact(message), kMaxStatusMessageBytes);
  return WriteStatus();
}

absl::Status Operation::WriteStatus() {
  TRIMTAB_RETURN_IF_ERROR(ctx_.EditStatus(binding_, [&](v1alpha1::ServiceBindingStatus& status) {
    status.operation.Mutable() = operation_status_;
  }));
  return ctx_.FlushStatus();
}

}  // namespace trimtab::package
