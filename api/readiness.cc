#include "trimtab/api/readiness.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>

#include "trimtab/api/api_version.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using State = Readiness::State;

// Condition types that mean success only when they are True. kstatus reads only Ready.
constexpr std::array<std::string_view, 8> kPositiveConditionTypes = {
    "Ready",        "Available",   "Accepted", "Programmed",
    "ResolvedRefs", "Established", "Synced",   "Healthy"};

Readiness MakeInProgress(std::string message) { return {State::kInProgress, std::move(message)}; }

Readiness MakeReadinessFromCondition(State state, const Json& condition) {
  for (const char* field : {"message", "reason"}) {
    if (!condition[field].AsString().empty()) return {state, condition[field].AsString()};
  }
  return {state, StrCat(condition["type"].AsString(), " is ", condition["status"].AsString())};
}

// Returns kFailed for a mistyped `value`, on which kstatus returns an error.
Readiness MakeInvalidFieldFailure(std::string_view path, std::string_view expected,
                                  const Json& value) {
  const std::string actual = value.is_map() ? "a map" : value.is_array() ? "a list" : value.Dump();
  return {State::kFailed, StrCat(path, " must be ", expected, ", got ", actual)};
}

const Json::Array& GetConditions(const Json& object) {
  return object["status"]["conditions"].AsArray();
}

bool IsCondition(const Json& condition, std::string_view type, std::string_view status) {
  return condition["type"] == type && condition["status"] == status;
}

const Json* FindConditionWithStatus(const Json& object, std::string_view type,
                                    std::string_view status) {
  for (const Json& condition : GetConditions(object)) {
    if (IsCondition(condition, type, status)) return &condition;
  }
  return nullptr;
}

bool IsInteger(const Json& value) { return value.type() == Json::Type::kInt; }

int64_t GetIntegerOr(const Json& value, int64_t default_value) {
  return IsInteger(value) ? value.AsInt() : default_value;
}

int64_t GetStatusCount(const Json& object, std::string_view field) {
  return GetIntegerOr(object["status"][field], 0);
}

int64_t GetDesiredReplicas(const Json& object) {
  return GetIntegerOr(object["spec"]["replicas"], 1);
}

// Returns kInProgress unless each of the status `fields` has reached `desired_count`.
Readiness CheckCounts(const Json& object, int64_t desired_count,
                      std::initializer_list<const char*> fields) {
  for (const char* field : fields) {
    const int64_t count = GetStatusCount(object, field);
    if (count < desired_count)
      return MakeInProgress(StrCat(field, ": ", count, " of ", desired_count));
  }
  return {};
}

// Compares `fields` with spec.replicas, and also requires that no surplus replica remains.
Readiness CheckReplicas(const Json& object, std::initializer_list<const char*> fields) {
  const int64_t desired_count = GetDesiredReplicas(object);
  const int64_t actual_count = GetStatusCount(object, "replicas");
  Readiness count_readiness = CheckCounts(object, desired_count, fields);
  if (!count_readiness.ready() || actual_count <= desired_count) return count_readiness;
  return MakeInProgress(StrCat("replicas: ", actual_count, ", scaling down to ", desired_count));
}

Readiness CheckDeployment(const Json& object) {
  // The Deployment controller sets no Progressing condition if progressDeadlineSeconds is unset or
  // INT32_MAX, so only the replica counts and the Available condition are checked then.
  bool is_rolled_out =
      GetIntegerOr(object["spec"]["progressDeadlineSeconds"], INT32_MAX) == INT32_MAX;
  for (const Json& condition : GetConditions(object)) {
    if (condition["type"] != "Progressing") continue;
    if (condition["reason"] == "ProgressDeadlineExceeded") {
      return MakeReadinessFromCondition(State::kFailed, condition);
    }
    is_rolled_out |=
        condition["status"] == "True" && condition["reason"] == "NewReplicaSetAvailable";
  }
  Readiness count_readiness =
      CheckReplicas(object, {"replicas", "updatedReplicas", "readyReplicas"});
  if (count_readiness.ready()) {
    count_readiness =
        CheckCounts(object, GetStatusCount(object, "updatedReplicas"), {"availableReplicas"});
  }
  if (!count_readiness.ready()) return count_readiness;
  if (!is_rolled_out) return MakeInProgress("the new ReplicaSet is not available");
  return FindConditionWithStatus(object, "Available", "True") != nullptr
             ? Readiness()
             : MakeInProgress("not yet available");
}

Readiness CheckStatefulSet(const Json& object) {
  const Json& strategy = object["spec"]["updateStrategy"];
  if (strategy["type"] == "OnDelete") return {};
  Readiness count_readiness = CheckReplicas(object, {"replicas", "readyReplicas"});
  if (!count_readiness.ready()) return count_readiness;
  const int64_t desired_count = GetDesiredReplicas(object);
  if (const int64_t partition = GetIntegerOr(strategy["rollingUpdate"]["partition"], -1);
      partition != -1) {
    return CheckCounts(object, desired_count - partition, {"updatedReplicas"});
  }
  const Json& status = object["status"];
  if (status["currentRevision"].AsString() != status["updateRevision"].AsString()) {
    return MakeInProgress("the update is rolling out");
  }
  return CheckCounts(object, desired_count, {"currentReplicas"});
}

Readiness CheckDaemonSet(const Json& object) {
  const int64_t desired_count = GetIntegerOr(object["status"]["desiredNumberScheduled"], -1);
  if (!object["metadata"].contains("generation") ||
      !object["status"].contains("observedGeneration") || desired_count == -1) {
    return MakeInProgress("not yet observed");
  }
  return CheckCounts(
      object, desired_count,
      {"currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"});
}

Readiness CheckReplicaSet(const Json& object) {
  if (const Json* failure = FindConditionWithStatus(object, "ReplicaFailure", "True")) {
    return MakeReadinessFromCondition(State::kInProgress, *failure);
  }
  return CheckReplicas(object, {"fullyLabeledReplicas", "availableReplicas", "readyReplicas"});
}

Readiness MakeReadinessFromWaitingContainer(State state, const Json& container) {
  return {state, StrCat("container ", container["name"].AsString(), " is in ",
                        container["state"]["waiting"]["reason"].AsString())};
}

// Returns kInProgress, with a message that names the first waiting container, if there is one.
Readiness MakeUnreadyPodReadiness(const Json& object) {
  for (const Json& container : object["status"]["containerStatuses"].AsArray()) {
    if (!container["state"]["waiting"]["reason"].AsString().empty()) {
      return MakeReadinessFromWaitingContainer(State::kInProgress, container);
    }
  }
  return MakeInProgress("the pod is not ready");
}

// Whether `field` is absent from `parent` or has `type`.
bool IsAbsentOrHasType(Json::Type type, const Json& parent, std::string_view field) {
  return !parent.contains(field) || parent[field].type() == type;
}

Readiness CheckRunningPod(const Json& object) {
  using enum Json::Type;
  if (FindConditionWithStatus(object, "Ready", "True") != nullptr) return {};
  const Json& containers = object["status"]["containerStatuses"];
  if (!IsAbsentOrHasType(kArray, object["status"], "containerStatuses")) {
    return MakeInvalidFieldFailure("status.containerStatuses", "a list", containers);
  }
  for (const Json& container : containers.AsArray()) {
    if (container.is_map() && !container.contains("name")) continue;
    const Json& state = container["state"];
    if (!container["name"].is_string() || !IsAbsentOrHasType(kMap, container, "state") ||
        !IsAbsentOrHasType(kMap, state, "waiting") ||
        !IsAbsentOrHasType(kString, state["waiting"], "reason")) {
      return {State::kFailed,
              StrCat("invalid item in status.containerStatuses: ", container.Dump())};
    }
    if (state["waiting"]["reason"] == "CrashLoopBackOff") {
      return MakeReadinessFromWaitingContainer(State::kFailed, container);
    }
  }
  return MakeUnreadyPodReadiness(object);
}

Readiness CheckPendingPod(const Json& object) {
  constexpr absl::Duration kSchedulingTimeout = absl::Seconds(15);
  const Json* unscheduled_condition = FindConditionWithStatus(object, "PodScheduled", "False");
  if (unscheduled_condition == nullptr) return MakeUnreadyPodReadiness(object);
  const Time creation_time =
      Time::Parse(object["metadata"]["creationTimestamp"].AsString()).value_or(Time());
  const bool has_timed_out = (*unscheduled_condition)["reason"] == "Unschedulable" &&
                             absl::Now() - creation_time.time() > kSchedulingTimeout;
  return MakeReadinessFromCondition(has_timed_out ? State::kFailed : State::kInProgress,
                                    *unscheduled_condition);
}

Readiness CheckPod(const Json& object) {
  const std::string& phase = object["status"]["phase"].AsString();
  if (phase == "Succeeded") return {};
  if (phase == "Running") return CheckRunningPod(object);
  if (phase == "Pending") return CheckPendingPod(object);
  if (phase.empty()) return MakeUnreadyPodReadiness(object);
  const std::string& message = object["status"]["message"].AsString();
  return {State::kFailed,
          StrCat("the pod's phase is ", phase, message.empty() ? "" : ": ", message)};
}

Readiness CheckJob(const Json& object) {
  for (const Json& condition : GetConditions(object)) {
    if (IsCondition(condition, "Complete", "True")) return {};
    if (IsCondition(condition, "Failed", "True"))
      return MakeReadinessFromCondition(State::kFailed, condition);
  }
  return MakeInProgress(object["status"].contains("startTime") ? "the job is not complete"
                                                               : "the job has not started");
}

Readiness CheckPersistentVolumeClaim(const Json& object) {
  return object["status"]["phase"] == "Bound" ? Readiness()
                                              : MakeInProgress("the claim is not bound");
}

Readiness CheckService(const Json& object) {
  const bool is_waiting =
      object["spec"]["type"] == "LoadBalancer" && object["spec"]["clusterIP"].AsString().empty();
  return is_waiting ? MakeInProgress("the service has no address") : Readiness();
}

Readiness CheckCrd(const Json& object) {
  for (const Json& condition : GetConditions(object)) {
    if (IsCondition(condition, "Established", "True")) return {};
    if (IsCondition(condition, "NamesAccepted", "False") ||
        (IsCondition(condition, "Established", "False") && condition["reason"] != "Installing")) {
      return MakeReadinessFromCondition(State::kFailed, condition);
    }
  }
  return MakeInProgress("not yet established");
}

Readiness CheckPositiveConditions(const Json& object) {
  for (const std::string_view type : kPositiveConditionTypes) {
    for (const Json& condition : GetConditions(object)) {
      if (condition["type"] == type && condition["status"] != "True") {
        return MakeReadinessFromCondition(State::kInProgress, condition);
      }
    }
  }
  return {};
}

Readiness CheckApiService(const Json& object) {
  Readiness readiness = CheckPositiveConditions(object);
  if (!readiness.ready()) return readiness;
  return FindConditionWithStatus(object, "Available", "True") != nullptr
             ? Readiness()
             : MakeInProgress("not yet available");
}

Readiness CheckAlwaysReady(const Json& /*object*/) { return {}; }

// The readiness check of one kind.
struct ReadinessRule {
  std::string_view group;
  std::string_view kind;
  Readiness (*check)(const Json& object);
};

constexpr auto kReadinessRules = std::to_array<ReadinessRule>({
    {"apps", "Deployment", CheckDeployment},
    {"apps", "StatefulSet", CheckStatefulSet},
    {"apps", "DaemonSet", CheckDaemonSet},
    {"apps", "ReplicaSet", CheckReplicaSet},
    {"extensions", "Deployment", CheckDeployment},
    {"extensions", "DaemonSet", CheckDaemonSet},
    {"extensions", "ReplicaSet", CheckReplicaSet},
    {"", "Pod", CheckPod},
    {"", "PersistentVolumeClaim", CheckPersistentVolumeClaim},
    {"", "Service", CheckService},
    {"", "ConfigMap", CheckAlwaysReady},
    {"", "Secret", CheckAlwaysReady},
    {"batch", "Job", CheckJob},
    {"batch", "CronJob", CheckAlwaysReady},
    {"policy", "PodDisruptionBudget", CheckAlwaysReady},
    {"apiextensions.k8s.io", "CustomResourceDefinition", CheckCrd},
    {"apiregistration.k8s.io", "APIService", CheckApiService},
});

// Returns kTerminating if `object` has a deletionTimestamp, kFailed if its metadata is malformed,
// and otherwise nullopt.
std::optional<Readiness> CheckDeletion(const Json& object) {
  const Json& metadata = object["metadata"];
  if (!metadata.is_null() && !metadata.is_map()) {
    return MakeInvalidFieldFailure("metadata", "a map", metadata);
  }
  const Json& timestamp = metadata["deletionTimestamp"];
  if (!IsAbsentOrHasType(Json::Type::kString, metadata, "deletionTimestamp")) {
    return MakeInvalidFieldFailure("metadata.deletionTimestamp", "a string", timestamp);
  }
  if (timestamp.AsString().empty()) return std::nullopt;
  return Readiness{State::kTerminating, "it is being deleted"};
}

// Returns kInProgress if status.observedGeneration differs from metadata.generation, kFailed if
// either is not an integer, and otherwise nullopt.
std::optional<Readiness> CheckGeneration(const Json& object) {
  if (!object["metadata"].contains("generation")) return std::nullopt;
  const Json& generation = object["metadata"]["generation"];
  if (!IsInteger(generation)) {
    return MakeInvalidFieldFailure("metadata.generation", "an integer", generation);
  }
  if (!object["status"].contains("observedGeneration")) return std::nullopt;
  const Json& observed_generation = object["status"]["observedGeneration"];
  if (!IsInteger(observed_generation)) {
    return MakeInvalidFieldFailure("status.observedGeneration", "an integer", observed_generation);
  }
  if (observed_generation == generation) return std::nullopt;
  return MakeInProgress(StrCat("generation ", generation.AsInt(), " is not yet observed"));
}

// Returns kInProgress if the Reconciling condition is True, kFailed if Stalled is True or the
// conditions are malformed, and otherwise nullopt.
std::optional<Readiness> CheckStandardConditions(const Json& object) {
  const Json& status = object["status"];
  if (!status.is_null() && !status.is_map())
    return MakeInvalidFieldFailure("status", "a map", status);
  const Json& conditions = status["conditions"];
  if (!conditions.is_null() && !conditions.is_array()) {
    return MakeInvalidFieldFailure("status.conditions", "a list", conditions);
  }
  for (const Json& condition : conditions.AsArray()) {
    if (!condition.is_null() && !condition.is_map()) {
      return MakeInvalidFieldFailure("status.conditions[*]", "a map", condition);
    }
    for (const char* field : {"type", "status", "reason", "message"}) {
      if (!condition[field].is_null() && !condition[field].is_string()) {
        return MakeInvalidFieldFailure(StrCat("status.conditions[*].", field), "a string",
                                       condition[field]);
      }
    }
  }
  for (const Json& condition : conditions.AsArray()) {
    if (IsCondition(condition, "Reconciling", "True")) {
      return MakeReadinessFromCondition(State::kInProgress, condition);
    }
    if (IsCondition(condition, "Stalled", "True"))
      return MakeReadinessFromCondition(State::kFailed, condition);
  }
  return std::nullopt;
}

}  // namespace

Readiness ReadinessOf(const Json& object) {
  for (const auto check : {CheckDeletion, CheckGeneration, CheckStandardConditions}) {
    if (std::optional<Readiness> readiness = check(object)) return *std::move(readiness);
  }
  const std::string_view group = ParseApiVersion(object["apiVersion"].AsString()).group;
  for (const ReadinessRule& rule : kReadinessRules) {
    if (rule.group == group && object["kind"] == rule.kind) return rule.check(object);
  }
  return CheckPositiveConditions(object);
}

}  // namespace trimtab
