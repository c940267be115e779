#include "trimtab/api/readiness.h"

#include "support.h"

namespace trimtab::testing {
namespace {

using State = Readiness::State;

State GetReadinessState(std::string_view api_version, std::string_view kind,
                        std::string_view body) {
  return ReadinessOf(
             MustParseYaml(StrCat("{apiVersion: ", api_version, ", kind: ", kind, ", ", body, "}")))
      .state;
}

TEST(ReadinessTest, UnknownKindIsEvaluatedByStandardFields) {
  const auto get_state = [](std::string_view body) {
    return GetReadinessState("example.com/v1", "Deployment", body);
  };
  EXPECT_EQ(get_state("spec: {}"), State::kCurrent);
  EXPECT_EQ(get_state("metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}"),
            State::kTerminating);
  EXPECT_EQ(get_state("metadata: {generation: 2}, status: {observedGeneration: 1}"),
            State::kInProgress);
  EXPECT_EQ(get_state("status: {conditions: [{type: Reconciling, status: 'True'}]}"),
            State::kInProgress);
  EXPECT_EQ(get_state("status: {conditions: [{type: Stalled, status: 'True'}]}"), State::kFailed);
  EXPECT_EQ(get_state("status: {conditions: [{type: Ready, status: Unknown}]}"),
            State::kInProgress);
  EXPECT_EQ(ReadinessOf(MustParseYaml(
                            "status: {conditions: [{type: Ready, status: 'False', message: why}]}"))
                .message,
            "why");
}

TEST(ReadinessTest, DeploymentIsCurrentOnlyAfterRollout) {
  const auto get_state = [](int replicas, int available_count,
                            std::string_view progressing_condition) {
    return GetReadinessState(
        "apps/v1", "Deployment",
        StrCat("spec: {replicas: 2, progressDeadlineSeconds: 600}, status: {replicas: ", replicas,
               ", updatedReplicas: 2, readyReplicas: 2, availableReplicas: ", available_count,
               ", conditions: [{type: Available, status: 'True'}, {type: Progressing, ",
               progressing_condition, "}]}"));
  };
  const std::string rolled_out_condition = "status: 'True', reason: NewReplicaSetAvailable";
  EXPECT_EQ(get_state(2, 2, rolled_out_condition), State::kCurrent);
  EXPECT_EQ(get_state(2, 1, rolled_out_condition), State::kInProgress);
  EXPECT_EQ(get_state(3, 2, rolled_out_condition), State::kInProgress);
  EXPECT_EQ(get_state(2, 2, "status: 'True', reason: ReplicaSetUpdated"), State::kInProgress);
  EXPECT_EQ(get_state(2, 2, "status: 'False', reason: ProgressDeadlineExceeded"), State::kFailed);
}

TEST(ReadinessTest, OtherWorkloadsAreEvaluatedByReplicaCounts) {
  const std::string counts = "replicas: 1, readyReplicas: 1, currentReplicas: 1, ";
  EXPECT_EQ(GetReadinessState("apps/v1", "StatefulSet",
                              "status: {" + counts + "currentRevision: a, updateRevision: a}"),
            State::kCurrent);
  EXPECT_EQ(GetReadinessState("apps/v1", "StatefulSet",
                              "status: {" + counts + "currentRevision: a, updateRevision: b}"),
            State::kInProgress);
  EXPECT_EQ(GetReadinessState("apps/v1", "StatefulSet", "spec: {updateStrategy: {type: OnDelete}}"),
            State::kCurrent);
  EXPECT_EQ(GetReadinessState("apps/v1", "DaemonSet", "status: {}"), State::kInProgress);
  EXPECT_EQ(
      GetReadinessState(
          "apps/v1", "DaemonSet",
          "metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 0}"),
      State::kCurrent);
  EXPECT_EQ(GetReadinessState("apps/v1", "ReplicaSet", "spec: {replicas: 1}"), State::kInProgress);
}

TEST(ReadinessTest, PodIsEvaluatedByPhaseAndContainerState) {
  EXPECT_EQ(
      GetReadinessState("v1", "Pod",
                        "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}"),
      State::kCurrent);
  EXPECT_EQ(GetReadinessState("v1", "Pod", "status: {phase: Pending}"), State::kInProgress);
  EXPECT_EQ(GetReadinessState(
                "v1", "Pod",
                "status: {phase: Running, containerStatuses: [{name: a, state: {waiting: {reason: "
                "CrashLoopBackOff}}}]}"),
            State::kFailed);
}

TEST(ReadinessTest, JobIsEvaluatedByTerminalCondition) {
  EXPECT_EQ(GetReadinessState("batch/v1", "Job", "status: {}"), State::kInProgress);
  EXPECT_EQ(GetReadinessState("batch/v1", "Job",
                              "status: {conditions: [{type: Complete, status: 'True'}]}"),
            State::kCurrent);
  EXPECT_EQ(GetReadinessState("batch/v1", "Job",
                              "status: {conditions: [{type: Failed, status: 'True'}]}"),
            State::kFailed);
}

TEST(ReadinessTest, PendingPersistentVolumeClaimIsInProgress) {
  EXPECT_EQ(GetReadinessState("v1", "PersistentVolumeClaim", "status: {phase: Pending}"),
            State::kInProgress);
}

TEST(ReadinessTest, LoadBalancerWithoutClusterIpIsInProgress) {
  EXPECT_EQ(GetReadinessState("v1", "Service", "spec: {type: LoadBalancer}"), State::kInProgress);
}

TEST(ReadinessTest, EstablishedCrdIsCurrent) {
  EXPECT_EQ(GetReadinessState("apiextensions.k8s.io/v1", "CustomResourceDefinition",
                              "status: {conditions: [{type: Established, status: 'True'}]}"),
            State::kCurrent);
}

TEST(ReadinessTest, ObjectIsInProgressIfPositivePolarityConditionIsNotTrue) {
  for (const char* condition :
       {"{type: Available, status: 'False'}", "{type: Programmed, status: Unknown}"}) {
    EXPECT_EQ(GetReadinessState("example.com/v1", "Gateway",
                                StrCat("status: {conditions: [", condition, "]}")),
              State::kInProgress);
  }
}

TEST(ReadinessTest, ApiServiceWithoutAvailableConditionIsInProgress) {
  EXPECT_EQ(GetReadinessState("apiregistration.k8s.io/v1", "APIService", "status: {}"),
            State::kInProgress);
}

TEST(ReadinessTest, PodInPhaseFailedIsFailed) {
  EXPECT_EQ(GetReadinessState("v1", "Pod", "status: {phase: Failed}"), State::kFailed);
}

TEST(ReadinessTest, StartedJobIsInProgress) {
  EXPECT_EQ(GetReadinessState("batch/v1", "Job", "status: {startTime: '2020-01-01T00:00:00Z'}"),
            State::kInProgress);
}

TEST(ReadinessTest, PodIsFailedIfSecondWaitingContainerIsInCrashLoop) {
  EXPECT_EQ(GetReadinessState("v1", "Pod",
                              "status: {phase: Running, containerStatuses: ["
                              "{name: a, state: {waiting: {reason: ContainerCreating}}}, "
                              "{name: b, state: {waiting: {reason: CrashLoopBackOff}}}]}"),
            State::kFailed);
}

TEST(ReadinessTest, ObjectIsFailedIfStalledIsListedBeforeReconciling) {
  EXPECT_EQ(GetReadinessState("example.com/v1", "Database",
                              "status: {conditions: [{type: Stalled, status: 'True'}, "
                              "{type: Reconciling, status: 'True'}]}"),
            State::kFailed);
}

TEST(ReadinessTest, NonIntegerObservedGenerationIsFailedWithFieldInMessage) {
  const Readiness readiness =
      ReadinessOf(MustParseYaml("{metadata: {generation: 1}, status: {observedGeneration: '1'}}"));
  EXPECT_EQ(readiness.state, State::kFailed);
  EXPECT_EQ(readiness.message, R"(status.observedGeneration must be an integer, got "1")");
}

}  // namespace
}  // namespace trimtab::testing
