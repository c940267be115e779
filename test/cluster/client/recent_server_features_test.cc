// Tests behaviour that only recent API servers have.

#include "client/server_version_test.h"
#include "trimtab/api/admissionregistration_v1.h"

namespace trimtab::testing {
namespace {

using admissionregistration::v1::MutatingAdmissionPolicy;
using admissionregistration::v1::MutatingAdmissionPolicyBinding;

// Declares a processor that applies the ConfigMap "child". CreatePolicy adds a
// MutatingAdmissionPolicy that overwrites the child's data.value.
class MutatingAdmissionPolicyTest : public ServerVersionTest {
 protected:
  void SetUp() override {
    if (server_minor_version_ < 36) GTEST_SKIP() << "MutatingAdmissionPolicy is stable since 1.36";
    CreateWidget("owner");
    processors_.For<Widget>("drift").Owns<ConfigMap>().Sync([](Context& ctx, const Widget&) {
      return ctx
          .ApplyOwned(ConfigMap{.metadata = {.name = "child"},
                                .data = {{"other", "declared"}, {"value", "declared"}}})
          .status();
    });
  }

  // Creates the policy and its binding, and waits until the API server enforces the policy.
  void CreatePolicy() const {
    auto policy = Must(FromYaml<MutatingAdmissionPolicy>(R"(
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps],
         resourceNames: [child, probe], operations: [CREATE, UPDATE]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: 'Object{data: {"value": "mutated"}}'})"));
    policy.metadata.name = namespace_;
    policy.spec.match_constraints.Mutable().namespace_selector.Mutable().match_labels = {
        {"kubernetes.io/metadata.name", namespace_}};
    Must(MakeDirectApi<MutatingAdmissionPolicy>().Create(policy));
    Must(MakeDirectApi<MutatingAdmissionPolicyBinding>().Create(
        {.metadata = {.name = namespace_}, .spec = {.policy_name = namespace_}}));
    EXPECT_TRUE(Eventually([&] { return IsPolicyActive(); }, true));
  }
  // Deletes the policy and its binding, and waits until the API server stops enforcing the policy.
  void DeletePolicy() const {
    Must(MakeDirectApi<MutatingAdmissionPolicyBinding>().Delete({.name = namespace_}));
    Must(MakeDirectApi<MutatingAdmissionPolicy>().Delete({.name = namespace_}));
    EXPECT_TRUE(Eventually([&] { return IsPolicyActive(); }, false));
  }

  bool IsPolicyActive() const {
    const absl::StatusOr<ConfigMap> probe =
        MakeDirectApi<ConfigMap>().Create({.metadata = {.name = "probe"}}, {.dry_run = true});
    return probe.ok() && probe->data.contains("value");
  }

  // Expects no write after a restart, and neither a write nor a dry run in further syncs.
  void ExpectNoWritesInSteadyState() {
    const int write_count = CountWrites();
    StartProcessors();
    WaitUntilIdle();
    const int dry_run_count = CountDryRuns();
    for (int i = 0; i < 3; ++i) {
      ResizeWidget("owner", ++owner_size_);
      WaitUntilIdle();
    }
    EXPECT_EQ(CountWrites(), write_count);
    EXPECT_EQ(CountDryRuns(), dry_run_count);
    EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
  }

  int owner_size_ = 1;  // The owner's spec.size, which is incremented to trigger a sync.
};

TEST_F(MutatingAdmissionPolicyTest, MutatedChildIsNotRewrittenButExternalEditIsReverted) {
  CreatePolicy();
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(GetConfigMapValue("child"), "mutated");
  ExpectNoWritesInSteadyState();

  PatchObject<ConfigMap>("child", "data: {other: edited}");
  WaitUntilIdle();
  EXPECT_EQ(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("child"))).data.at("other"), "declared");
  ExpectNoWritesInSteadyState();
}

// The policy changes data.value during another client's write. The processor remains the field
// manager of data.value, so managedFields does not reveal the change.
TEST_F(MutatingAdmissionPolicyTest,
       MutationDuringAnotherClientsWriteIsRevertedAfterPolicyIsDeleted) {
  StartProcessors();
  WaitUntilIdle();
  StopProcessors();
  CreatePolicy();
  PatchObject<ConfigMap>("child", "metadata: {labels: {foreign: x}}");
  ASSERT_EQ(GetConfigMapValue("child"), "mutated");
  DeletePolicy();
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("child"); }, "declared"));
}

using NumberValidationTest = ServerVersionTest;

TEST_F(NumberValidationTest, Int32FormatAcceptsMaximumAndRejectsOverflow) {
  if (server_minor_version_ < 38) GTEST_SKIP() << "older servers may not enforce format: int32";
  const Api<Object> web_apps(
      direct_client_,
      Must(Discovery(direct_client_).Find("examples.trimtab.dev/v1alpha1", "WebApp")));
  const auto apply_replicas = [&](int64_t replicas) {
    return web_apps.Apply(
        Must(FromYaml<Object>(StrCat("{apiVersion: examples.trimtab.dev/v1alpha1, kind: WebApp, "
                                     "metadata: {name: a}, spec: {image: i, replicas: ",
                                     replicas, "}}"))));
  };
  EXPECT_EQ(Must(apply_replicas(INT32_MAX)).fields["spec"]["replicas"].AsInt(), INT32_MAX);
  EXPECT_THAT(apply_replicas(int64_t{INT32_MAX} + 1),
              Fails(Code::kInvalidArgument, "int32 in spec.replicas"));
}

}  // namespace
}  // namespace trimtab::testing
