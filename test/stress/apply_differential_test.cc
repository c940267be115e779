// Compares Applier's decisions with the server's dry runs, on objects that are mutated at random.

#include <random>

#include "mutating_webhook.h"
#include "trimtab/api/files.h"
#include "trimtab/client/api.h"
#include "trimtab/client/discovery.h"
#include "trimtab/runtime/applier.h"

namespace trimtab::testing {
namespace {

constexpr char kApplyManager[] = "trimtab/differential";

// Makes one random edit below the root of an object.
class JsonMutator {
 public:
  explicit JsonMutator(int seed) : random_(seed) {}

  size_t PickIndex(size_t count) { return random_() % count; }

  void Mutate(Json& object) {
    std::vector<Json*> containers;
    for (auto& [name, value] : object.MutableMap()) {
      if (name != "metadata" && name != "status") CollectContainers(value, containers);
    }
    for (auto& [name, value] : object.Mutable("metadata").MutableMap()) {
      if (name == "labels" || name == "annotations" || name == "finalizers")
        CollectContainers(value, containers);
    }
    if (containers.empty()) return;
    Json& container = *containers[PickIndex(containers.size())];
    container.is_array() ? MutateList(container.MutableArray()) : MutateMap(container.MutableMap());
  }

 private:
  static void CollectContainers(Json& value, std::vector<Json*>& containers) {
    if (value.is_map()) {
      containers.push_back(&value);
      for (auto& [name, member] : value.MutableMap()) CollectContainers(member, containers);
    } else if (value.is_array()) {
      // A list is added twice, so that it is picked twice as often as a map.
      containers.insert(containers.end(), 2, &value);
      for (Json& item : value.MutableArray()) CollectContainers(item, containers);
    }
  }

  // Replaces `value` with a different value. Merge keys of list items are not exempt, so they
  // change as often as other scalars.
  void ChangeValue(Json& value) {
    if (value.is_string()) {
      value = value.AsString() + "x";
    } else if (value.type() == Json::Type::kBool) {
      value = !value.AsBool();
    } else if (value.is_array()) {
      value = value.AsArray().empty() ? Json::Array{Json::Map()} : Json::Array();
    } else if (value.is_map()) {
      value = Json::Map();
    } else {
      value = value.AsInt() + 1;
    }
  }

  void MutateMap(Json::Map& map) {
    const size_t operation = PickIndex(5);
    if (map.empty() || operation == 0) {
      map["added"] = "value";
      return;
    }
    const auto member = std::next(map.begin(), static_cast<ptrdiff_t>(PickIndex(map.size())));
    operation == 1 ? void(map.erase(member)) : ChangeValue(member->second);
  }

  void MutateList(Json::Array& list) {
    if (list.empty()) return list.push_back(Json::Map());
    const auto item = list.begin() + static_cast<ptrdiff_t>(PickIndex(list.size()));
    switch (PickIndex(4)) {
      case 0:
        list.erase(item);
        return;
      case 1:
        return std::ranges::reverse(list), void();
      case 2:
        return ChangeValue(*item);
      default:
        break;
    }
    Json added_item = *item;
    if (!added_item.is_map()) ChangeValue(added_item);
    for (const char* key : {"name", "port", "containerPort", "mountPath", "key"}) {
      if (added_item.contains(key)) ChangeValue(added_item.Mutable(key));
    }
    list.insert(item, std::move(added_item));
  }

  std::mt19937 random_;
};

// Returns the parts of `object` that an apply could change, including field ownership.
Json GetComparableState(Json object) {
  Json& metadata = object.Mutable("metadata");
  metadata.Erase("resourceVersion");
  // The server increments the generation of a NetworkPolicy on each apply of an empty list, even if
  // nothing else changes.
  metadata.Erase("generation");
  Json field_sets;
  for (const Json& entry : metadata["managedFields"].AsArray()) {
    field_sets.Mutable(StrCat(entry["manager"].AsString(), " ", entry["operation"].AsString())) =
        entry["fieldsV1"];
  }
  metadata.Mutable("managedFields") = field_sets;
  return object;
}

class ApplyDifferentialTest : public ::testing::Test {
 protected:
  // The object of one test case, and the APIs that access it.
  struct Target {
    RawApi api;       // Uses the encoding that a cache would use.
    RawApi json_api;  // Uses JSON, with the same field manager.
    ApplyConfiguration configuration;
  };

  ApplyDifferentialTest() { Must(plane_->Apply(GetSourcePath("test/support/widgets.yaml"))); }

  Target MakeTarget(Json sample, int seed, bool prefers_protobuf) {
    sample.Mutable("metadata").Mutable("name") = StrCat("case-", seed);
    sample.Mutable("metadata").Mutable("namespace") = "default";
    Resource resource =
        Must(discovery_.Find(sample["apiVersion"].AsString(), sample["kind"].AsString()));
    resource.protobuf = false;
    const Client client = plane_->client().WithFieldManager(kApplyManager);
    const RawApi json_api(client, resource);
    resource.protobuf =
        prefers_protobuf && FindBuiltinKind(resource.api_version(), resource.kind) != nullptr;
    return {{client, resource}, json_api, ApplyConfiguration(std::move(sample))};
  }

  static Json ReadJson(const Target& target) {
    return Must(Json::Parse(Must(target.json_api.Get(target.configuration.key())).bytes));
  }

  // Returns the merge patch of a random mutation that the server accepted, or null if it accepted
  // none.
  Json WriteRandomMutation(const Target& target, JsonMutator& mutator, bool dry_run) const {
    const RawApi api(plane_->client().WithFieldManager("editor"), target.json_api.resource());
    const Json live_object = ReadJson(target);
    for (int attempt = 0; attempt < 10; ++attempt) {
      Json mutated_object = live_object;
      mutator.Mutate(mutated_object);
      Json patch = CreateMergePatch(live_object, mutated_object);
      if (api.Patch(target.configuration.key(), Patch::Merge(patch), {.dry_run = dry_run}).ok())
        return patch;
    }
    return {};
  }

  // Applies until IsUpToDate returns true, verifies that result with a dry run, and returns the
  // number of applies.
  int ApplyUntilUpToDate(Applier& applier, const Target& target) {
    constexpr int kMaxApplyCount = 3;
    const ObjectKey key = target.configuration.key();
    for (int apply_count = 0; apply_count < kMaxApplyCount; ++apply_count) {
      const RawObject raw_object = Must(target.api.Get(key));
      const RecordPtr live_object = Must(Record::From(raw_object.bytes, raw_object.encoding));
      if (!Must(applier.IsUpToDate(target.api, target.configuration, *live_object))) {
        Must(applier.Apply(target.api, target.configuration, live_object.get()));
        continue;
      }
      const RawObject dry_run = Must(target.json_api.Patch(
          key, Patch::Apply(target.configuration.object()), {.dry_run = true}));
      EXPECT_EQ(CreateMergePatch(GetComparableState(ReadJson(target)),
                                 GetComparableState(Must(Json::Parse(dry_run.bytes)))),
                Json::Map())
          << "IsUpToDate returned true, but the dry run changes these fields";
      return apply_count;
    }
    ADD_FAILURE() << "still writing after " << kMaxApplyCount << " applies";
    return kMaxApplyCount;
  }

  // Applies `sample`, changes it through a webhook or another field manager, and expects the
  // Applier to converge.
  void RunCase(const Json& sample, int seed) {
    JsonMutator mutator(seed);
    const Target target = MakeTarget(sample, seed, mutator.PickIndex(2) == 0);
    Applier applier;
    Must(applier.Apply(target.api, target.configuration, nullptr));
    EXPECT_EQ(ApplyUntilUpToDate(applier, target), 0);

    const bool uses_webhook = mutator.PickIndex(4) == 0;
    if (uses_webhook) {
      const Json patch = WriteRandomMutation(target, mutator, /*dry_run=*/true);
      webhook_patch_.Edit([&](Json& stored) { stored = patch; });
      const Patch apply_patch = Patch::Apply(target.configuration.object());
      Must(target.json_api.Patch(target.configuration.key(), apply_patch));
      // If a webhook keeps removing a merge key, the server rejects the apply of any client, so the
      // Applier cannot converge.
      if (!target.json_api.Patch(target.configuration.key(), apply_patch, {.dry_run = true}).ok())
        webhook_patch_.Edit([](Json& stored) { stored = nullptr; });
    } else {
      for (size_t count = 1 + mutator.PickIndex(3); count > 0; --count)
        WriteRandomMutation(target, mutator, /*dry_run=*/false);
    }
    (ApplyUntilUpToDate(applier, target) > 0 ? repaired_count_ : skipped_count_) += 1;
    Applier restarted_applier;
    EXPECT_EQ(ApplyUntilUpToDate(restarted_applier, target), 0)
        << "a new Applier wrote to a converged object";
    if (!uses_webhook) return;
    webhook_patch_.Edit([](Json& stored) { stored = nullptr; });
    Applier applier_without_webhook;
    webhook_repair_count_ += ApplyUntilUpToDate(applier_without_webhook, target);
  }

  const std::unique_ptr<ControlPlane> plane_ =
      Must(ControlPlane::Start({.controller_manager = false}));
  Discovery discovery_{plane_->client()};
  Guarded<Json> webhook_patch_;
  const MutatingWebhook webhook_{*plane_, "default", [this](Json& object) {
                                   if (const Json patch = webhook_patch_.Get(); patch.is_map())
                                     ApplyMergePatch(patch, object);
                                   return absl::OkStatus();
                                 }};
  int repaired_count_ = 0;
  int skipped_count_ = 0;
  int webhook_repair_count_ = 0;
};

TEST_F(ApplyDifferentialTest, SkipsOnlyIfDryRunChangesNothingAndConverges) {
  const std::vector<YamlDocument> samples =
      Must(ParseYamlDocuments(Must(ReadFile(GetSourcePath("test/stress/apply_samples.yaml")))));
  const int first_seed = GetIntFromEnvironment("TRIMTAB_FIRST_SEED", 0);
  const int case_count = GetSeedCount(400);
  for (int seed = first_seed; seed < first_seed + case_count; ++seed) {
    const Json& sample = samples[seed % samples.size()].value;
    SCOPED_TRACE(StrCat("seed ", seed, ", ", sample["kind"].AsString()));
    EXPECT_NO_THROW(RunCase(sample, seed));
    webhook_patch_.Edit([](Json& stored) { stored = nullptr; });
  }
  std::cout << case_count << " cases: " << repaired_count_ << " repaired, " << skipped_count_
            << " skipped, " << webhook_repair_count_ << " repaired after the webhook was removed\n";
  if (case_count < 100) return;
  EXPECT_THAT((std::array{repaired_count_, skipped_count_, webhook_repair_count_}), Each(Ge(1)));
}

}  // namespace
}  // namespace trimtab::testing
