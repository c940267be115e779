// Compares ReadinessOf with the kstatus library on generated objects. The program in
// test/peers/kstatus computes the results of kstatus.

#include <array>
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "support.h"
#include "trimtab/api/readiness.h"

namespace trimtab::testing {
namespace {

// Each entry has a `base` object that is ready. The test generates variants of it by applying some
// of the entry's merge patches, and by adding conditions whose types are in `conditionTypes`.
constexpr std::string_view kReadinessCorpus = R"(
- apiVersions: [apps/v1, extensions/v1beta1, example.com/v1]
  kinds: [Deployment]
  conditionTypes: [Progressing, Available, ReplicaFailure]
  base:
    spec: {replicas: 2, progressDeadlineSeconds: 600}
    status:
      {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, conditions: [
        {type: Available, status: "True"},
        {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}
  patches:
    - spec: {progressDeadlineSeconds: 2147483647}
    - {spec: {replicas: 1}, status: {replicas: 1}}
- apiVersions: [apps/v1, extensions/v1beta1]
  kinds: [StatefulSet]
  base:
    spec: {replicas: 2, updateStrategy: {type: RollingUpdate}}
    status: {replicas: 2, readyReplicas: 2, currentReplicas: 2, updatedReplicas: 1,
             currentRevision: a, updateRevision: a}
  patches:
    - spec: {updateStrategy: {type: OnDelete}}
    - spec: {updateStrategy: {rollingUpdate: {partition: 0}}}
    - spec: {updateStrategy: {rollingUpdate: {partition: 1}}}
    - status: {updateRevision: b}
    - status: {updateRevision: null, currentRevision: ""}
- apiVersions: [apps/v1, extensions/v1beta1]
  kinds: [DaemonSet]
  base:
    status: {desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2,
             numberAvailable: 2, numberReady: 2}
- apiVersions: [apps/v1, extensions/v1beta1]
  kinds: [ReplicaSet]
  conditionTypes: [ReplicaFailure]
  base:
    spec: {replicas: 2}
    status: {replicas: 2, fullyLabeledReplicas: 2, availableReplicas: 2, readyReplicas: 2}
- apiVersions: [v1]
  kinds: [Pod]
  conditionTypes: [PodScheduled]
  base:
    metadata: {creationTimestamp: "2020-01-01T00:00:00Z"}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  patches:
    - metadata: {creationTimestamp: "2200-01-01T00:00:00Z"}
    - status: {phase: Pending}
    - status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
    - status: {phase: Succeeded}
    - status: {phase: Failed}
    - status: {phase: Unknown}
    - status: {conditions: [], containerStatuses: [&creating {name: a, state: {waiting: {reason: ContainerCreating}}}]}
    - status: {conditions: [], containerStatuses: [*creating, {name: b, state: {waiting: {reason: CrashLoopBackOff}}}]}
- apiVersions: [batch/v1]
  kinds: [Job]
  conditionTypes: [Complete, Failed, Suspended]
  base:
    status: {startTime: "2020-01-01T00:00:00Z", conditions: [{type: Complete, status: "True"}]}
  patches:
    - status: {conditions: []}
- apiVersions: [v1]
  kinds: [PersistentVolumeClaim]
  base:
    status: {phase: Bound}
  patches:
    - status: {phase: Lost}
- apiVersions: [v1]
  kinds: [Service]
  base:
    spec: {type: LoadBalancer, clusterIP: 192.0.2.1}
  patches:
    - spec: {type: ClusterIP}
- apiVersions: [apiextensions.k8s.io/v1]
  kinds: [CustomResourceDefinition]
  conditionTypes: [NamesAccepted, Established]
  base:
    status: {conditions: [{type: NamesAccepted, status: "True"}, {type: Established, status: "True"}]}
- apiVersions: [apiregistration.k8s.io/v1]
  kinds: [APIService]
  conditionTypes: [Available]
  base:
    status: {conditions: [{type: Available, status: "True"}]}
- apiVersions: [v1, batch/v1, policy/v1]
  kinds: [ConfigMap, Secret, CronJob, PodDisruptionBudget]
  conditionTypes: [Available, DisruptionAllowed]
- apiVersions: [example.com/v1]
  kinds: [Database]
  conditionTypes: [Available, Accepted, Programmed, ResolvedRefs, Established, Synced, Healthy, Degraded]
)";

class ReadinessCorpusGenerator {
 public:
  Json GenerateObject(const Json& corpus_entry) {
    Json object = initial_object_;
    if (corpus_entry.contains("base")) ApplyMergePatch(corpus_entry["base"], object);
    for (size_t count = corpus_entry.contains("patches") ? PickIndex(3) : 0; count > 0; --count) {
      ApplyMergePatch(PickItem(corpus_entry["patches"]), object);
    }
    for (size_t count = PickIndex(4); count > 0; --count) InsertCondition(corpus_entry, object);
    if (PickIndex(20) == 0) {
      object.Mutable("metadata").Mutable("deletionTimestamp") = "2020-01-01T00:00:00Z";
    }
    for (size_t count = PickIndex(3); count > 0; --count) MutateField(object);
    object.Mutable("apiVersion") = PickItem(corpus_entry["apiVersions"]);
    object.Mutable("kind") = PickItem(corpus_entry["kinds"]);
    return object;
  }

 private:
  size_t PickIndex(size_t size) { return random_() % size; }
  const Json& PickItem(const Json& list) {
    return list.AsArray()[PickIndex(list.AsArray().size())];
  }

  void InsertCondition(const Json& corpus_entry, Json& object) {
    const bool is_kind_specific = corpus_entry.contains("conditionTypes") && PickIndex(3) > 0;
    Json condition = Json::Map{{"type", PickItem(is_kind_specific ? corpus_entry["conditionTypes"]
                                                                  : common_condition_types_)},
                               {"status", PickItem(statuses_)},
                               {"reason", PickItem(reasons_)},
                               {"message", "text"}};
    Json::Array& conditions = object.Mutable("status").Mutable("conditions").MutableArray();
    conditions.insert(conditions.begin() + static_cast<ptrdiff_t>(PickIndex(conditions.size() + 1)),
                      std::move(condition));
  }

  // Picks a random descendant of `parent`, and removes it, changes its integer value, or replaces
  // it with a value of a random type.
  void MutateField(Json& parent) {
    const size_t size = parent.AsMap().size() + parent.AsArray().size();
    if (size == 0) return;
    const auto index = static_cast<ptrdiff_t>(PickIndex(size));
    Json& child = parent.is_map() ? std::next(parent.MutableMap().begin(), index)->second
                                  : *(parent.MutableArray().begin() + index);
    if ((child.is_map() || child.is_array()) && PickIndex(10) > 0) return MutateField(child);
    if (child.type() == Json::Type::kInt && PickIndex(2) == 0) {
      child = static_cast<int64_t>(PickIndex(5)) - 1;
    } else if (parent.is_map() && PickIndex(3) == 0) {
      parent.MutableMap().erase(std::next(parent.MutableMap().begin(), index));
    } else {
      child = PickItem(mistyped_values_);
    }
  }

  std::mt19937 random_{1};
  const Json initial_object_ =
      MustParseYaml("{metadata: {generation: 2}, status: {observedGeneration: 2}}");
  const Json common_condition_types_ = MustParseYaml("[Ready, Ready, Reconciling, Stalled]");
  const Json statuses_ = MustParseYaml("['True', 'True', 'False', 'False', Unknown, 'true']");
  const Json reasons_ = MustParseYaml(
      "[Other, ProgressDeadlineExceeded, NewReplicaSetAvailable, Unschedulable, Installing]");
  const Json mistyped_values_ = MustParseYaml("[null, true, 2, 2.5, '2', '', [], {}]");
};

std::string GetKstatusName(Readiness::State state) {
  constexpr std::array kNames = {"Current", "InProgress", "Failed", "Terminating"};
  return kNames.at(static_cast<size_t>(state));
}

struct StricterRule {
  std::string name;
  std::string expected_status;
};

// Returns the rule of docs/readiness.md that applies to `object`, which kstatus reports as Current.
std::optional<StricterRule> FindStricterRule(const Json& object) {
  static const auto* const kKstatusKinds = new std::set<std::string>(
      {"apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "apps/v1 ReplicaSet",
       "extensions/v1beta1 Deployment", "extensions/v1beta1 DaemonSet",
       "extensions/v1beta1 ReplicaSet", "v1 Pod", "v1 PersistentVolumeClaim", "v1 Service",
       "v1 ConfigMap", "v1 Secret", "batch/v1 Job", "batch/v1 CronJob",
       "policy/v1 PodDisruptionBudget", "apiextensions.k8s.io/v1 CustomResourceDefinition"});
  std::set<std::string> true_condition_types;
  std::set<std::string> non_true_condition_types;
  for (const Json& condition : object["status"]["conditions"].AsArray()) {
    (condition["status"] == "True" ? true_condition_types : non_true_condition_types)
        .insert(condition["type"].AsString());
  }
  const std::string& kind = object["kind"].AsString();
  if (kind == "Pod" && object["status"]["phase"] == "Failed") return {{"failed Pod", "Failed"}};
  if (kind == "Job" && !true_condition_types.contains("Complete"))
    return {{"running Job", "InProgress"}};
  if (kind == "APIService" && !true_condition_types.contains("Available")) {
    return {{"unavailable APIService", "InProgress"}};
  }
  if (kKstatusKinds->contains(StrCat(object["apiVersion"].AsString(), " ", kind)))
    return std::nullopt;
  for (const char* type : {"Ready", "Available", "Accepted", "Programmed", "ResolvedRefs",
                           "Established", "Synced", "Healthy"}) {
    if (non_true_condition_types.contains(type)) return {{"positive condition", "InProgress"}};
  }
  return std::nullopt;
}

TEST(KstatusTest, ReadinessAgreesOrFollowsADocumentedStricterRule) {
  const std::string peer = GetBuildPath("peers/kstatus");
  if (!std::filesystem::exists(peer)) GTEST_SKIP() << "./dev test builds " << peer;
  const int object_count_per_entry = GetSeedCount(2000);
  ReadinessCorpusGenerator generator;
  std::vector<Json> objects;
  std::string lines;
  const Json corpus_entries = MustParseYaml(kReadinessCorpus);
  for (const Json& corpus_entry : corpus_entries.AsArray()) {
    for (int index = 0; index < object_count_per_entry; ++index) {
      lines += objects.emplace_back(generator.GenerateObject(corpus_entry)).Dump() + "\n";
    }
  }
  const TempDir directory;
  const CommandResult result = Must(RunCommand({.argv = {peer, directory.Write("corpus", lines)}}));
  const std::vector<std::string> statuses = absl::StrSplit(result.out, '\n', absl::SkipEmpty());
  ASSERT_EQ(statuses.size(), objects.size()) << result.err;

  std::map<std::string, int> count_by_outcome;
  for (size_t index = 0; index < objects.size(); ++index) {
    const std::string& status = statuses[index];
    const std::optional<StricterRule> rule =
        status == "Current" ? FindStricterRule(objects[index]) : std::nullopt;
    const std::string expected = rule                ? rule->expected_status
                                 : status == "Error" ? "Failed"
                                                     : status;
    ASSERT_EQ(GetKstatusName(ReadinessOf(objects[index]).state), expected)
        << "kstatus says " << status << " for " << objects[index];
    ++count_by_outcome[rule ? rule->name : status];
  }
  for (const char* outcome :
       {"Current", "InProgress", "Failed", "Terminating", "Error", "failed Pod", "running Job",
        "unavailable APIService", "positive condition"}) {
    EXPECT_GT(count_by_outcome[outcome], 0) << outcome;
    RecordProperty(outcome, count_by_outcome[outcome]);
  }
}

}  // namespace
}  // namespace trimtab::testing
