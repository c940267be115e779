#include "status/failure_conditions.h"

#include "status/status_merge.h"
#include "trimtab/api/readiness.h"
#include "trimtab/api/text.h"
#include "trimtab/runtime/events.h"

namespace trimtab::runtime_internal {

bool IsStatusReady(const Json& status) {
  return ReadinessOf(Json::Map{{"status", Json::Map{{"conditions", status["conditions"]}}}})
      .ready();
}

FailureConditions::FailureConditions(const StatusSchema& schema, std::string_view processor)
    : schema_(schema), message_prefix_(StrCat("processor ", processor, ": ")) {}

bool FailureConditions::MayBePresent(const Record& object) {
  return object.bytes().contains(kSyncFailedReason);
}

void FailureConditions::Set(Json& status, std::string_view error) const {
  const std::string message = StrCat(message_prefix_, error);
  if (GetCondition(status, "Ready")["status"] == "True" || IsFailureCondition(status, "Ready")) {
    schema_.SetCondition(status, "Ready", ConditionStatus::kUnknown, kSyncFailedReason, message);
  } else if (IsStatusReady(status) || IsFailureCondition(status, "Reconciling")) {
    schema_.SetCondition(status, "Reconciling", ConditionStatus::kTrue, kSyncFailedReason, message);
  }
}

bool FailureConditions::ArePresent(const Json& status) const {
  return IsFailureCondition(status, "Ready") || IsFailureCondition(status, "Reconciling");
}

void FailureConditions::Clear(Json& status) const {
  if (IsFailureCondition(status, "Ready"))
    schema_.SetCondition(status, "Ready", ConditionStatus::kTrue, "SyncSucceeded", "");
  if (IsFailureCondition(status, "Reconciling")) EraseCondition(status, "Reconciling");
}

bool FailureConditions::IsFailureCondition(const Json& status, std::string_view type) const {
  const Json& condition = GetCondition(status, type);
  return condition["reason"] == kSyncFailedReason &&
         (!condition.contains("message") ||
          condition["message"].AsString().starts_with(message_prefix_));
}

}  // namespace trimtab::runtime_internal
