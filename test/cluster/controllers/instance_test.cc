// Tests the life cycle of a ServiceInstance.

#include "package_test.h"

namespace trimtab::testing {
namespace {

class ServiceInstanceTest : public PackageTest {
 protected:
  static PackageVariant MakeVariantWithDefaults(std::string_view defaults) {
    return {.fields =
                "size: {type: integer}, color: {type: string}, parts: {type: object, "
                "additionalProperties: {type: string}}",
            .extra_documents = StrCat(
                "{apiVersion: core.kappital.io/v1alpha1, kind: CustomServiceDefinition, "
                "metadata: {name: d}, spec: "
                "{CRDName: things.NAME.example.com, CRVersions: [{name: v1, defaultValues: '",
                defaults, "'}]}}")};
  }

  void ApplyInstance(const std::string& name, std::string_view values = "",
                     const std::optional<std::string>& kind = std::nullopt) const {
    Must(MakeDirectApi<ServiceInstance>().Apply(
        {.metadata = {.name = name},
         .spec = {.binding = namespace_, .kind = kind, .values = MustParseYaml(values)}}));
  }

  // Returns "phase: message".
  std::string DescribeState(const std::string& name) const {
    const auto status = Must(MakeDirectApi<ServiceInstance>().Get(MakeKey(name))).status;
    return StrCat(status.phase.value_or(""), ": ", status.message.value_or(""));
  }

  Json GetThingSpec(const std::string& name) const {
    return MakeThingApi().Get(MakeKey(name)).value_or(Object()).fields["spec"];
  }

  // Writes the resource's Ready condition, as the package's operator would.
  void SetThingReady(const std::string& name, std::string_view ready,
                     std::string_view message = "") const {
    const Object thing = Must(MakeThingApi().Get(MakeKey(name)));
    Must(MakeThingApi().Patch(
        MakeKey(name),
        Patch::Merge(MustParseYaml(StrCat(
            "status: {observedGeneration: ", thing.metadata.generation,
            ", conditions: [{type: Ready, status: '", ready, "', message: '", message, "'}]}"))),
        {.subresource = "status"}));
  }
};

TEST_F(ServiceInstanceTest, InstanceWaitsForBindingMergesDefaultsAndPropagatesReadiness) {
  ApplyInstance("a", "{size: 3, parts: {b: mine, c: null}}");
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); },
                         HasSubstr("Initializing: the binding " + namespace_ + " doesn't exist")));
  ASSERT_THAT(
      Install("1.0",
              MakeVariantWithDefaults(
                  R"({"size": 1, "color": "red", "parts": {"a": "x", "b": "x", "c": "x"}})")),
      Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetThingSpec("a"); },
                         MustParseYaml("{size: 3, color: red, parts: {a: x, b: mine}}")));
  EXPECT_TRUE(
      Eventually([&] { return DescribeState("a"); }, HasSubstr("has not written a status yet")));
  SetThingReady("a", "True");
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); }, "Running: "));
  EXPECT_THAT(Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))), HasCondition("Ready"));
  EXPECT_THAT(RunCli({"list"}), Exits(0, "Thing   Running   True"));
  SetThingReady("a", "False", "disk full");
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); }, ::testing::EndsWith("/a: disk full")));
  EXPECT_THAT(Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))), Not(HasCondition("Ready")));

  // A change to the package's default values also updates the instance's resource.
  ASSERT_THAT(Install("2.0", MakeVariantWithDefaults("color: blue")), Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetThingSpec("a"); },
                         MustParseYaml("{size: 3, color: blue, parts: {b: mine}}")));
  EXPECT_THAT(DescribeState("a"), HasSubstr("Upgrading"));
  SetThingReady("a", "True");
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); }, "Running: "));
  Must(MakeThingApi().Patch(MakeKey("a"), Patch::Merge(MustParseYaml("spec: {size: 9}"))));
  EXPECT_TRUE(Eventually([&] { return GetThingSpec("a")["size"]; }, Json(3)));

  Must(MakeThingApi().Patch(
      MakeKey("a"), Patch::Merge(MustParseYaml("metadata: {finalizers: [example.com/backup]}"))));
  EXPECT_THAT(RunCli({"instance", "delete", "a", "--wait=false"}), Exits(0));
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); },
                         HasSubstr("Deleting: waiting for the deletion of Thing")));
  Must(MakeThingApi().Patch(MakeKey("a"),
                            Patch::Merge(MustParseYaml("metadata: {finalizers: null}"))));
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<ServiceInstance>().Get(MakeKey("a")); }, IsNotFound()));
}

TEST_F(ServiceInstanceTest, UnknownKindUnknownFieldAndForeignResourceAreRejected) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  CreateThing("theirs", "size: 7");
  ApplyInstance("theirs", "size: 1");
  ApplyInstance("secret", "", "Secret");
  EXPECT_TRUE(Eventually([&] { return DescribeState("theirs"); },
                         AllOf(HasSubstr("Failed"), HasSubstr("is not managed by this binding"))));
  EXPECT_TRUE(Eventually(
      [&] { return DescribeState("secret"); },
      AllOf(HasSubstr("Failed"), HasSubstr("kinds, in a version that it serves: Thing"))));
  EXPECT_THAT(RunCli({"instance", "create", "typo", "--binding", namespace_, "--set", "sise=1"}),
              Exits(1, "sise"));
  EXPECT_THAT(RunCli({"instance", "delete", "theirs"}), Exits(0));
  EXPECT_EQ(GetThingSpec("theirs")["size"], 7);
}

TEST_F(ServiceInstanceTest, UnreachableWebhookIsRetried) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  const std::string webhook_path = dir_.Write(
      "hook.yaml", StrCat(R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: )",
                          namespace_, R"(}
webhooks:
  - {name: down.example.com, admissionReviewVersions: [v1], sideEffects: None,
     clientConfig: {url: "https://127.0.0.1:)",
                          FindFreePort(), R"("},
     rules: [{apiGroups: [)",
                          GetThingResource().group,
                          R"(], apiVersions: [v1], resources: [things], operations: [CREATE]}]})"));
  Must(plane().Apply(webhook_path));
  const Object probe{GetThingResource().api_version(), "Thing", {.name = "probe"}};
  ASSERT_TRUE(Eventually([&] { return MakeThingApi().Create(probe, {.dry_run = true}).status(); },
                         Not(IsOk())));
  ApplyInstance("a", "size: 1");
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); },
                         AllOf(HasSubstr("Initializing"), HasSubstr("failed calling webhook"))));
  ASSERT_THAT(RunKubectl({"delete", "-f", webhook_path}), Exits(0));
  EXPECT_TRUE(Eventually([&] { return GetThingSpec("a")["size"]; }, Json(1)));
}

TEST_F(ServiceInstanceTest, CascadeRequiresConfirmationAndDeletesInstancesBeforeOperator) {
  ASSERT_THAT(Install("1.0"), Exits(0));
  ApplyInstance("a", "size: 1");
  ASSERT_TRUE(Eventually([&] { return MakeThingApi().Get(MakeKey("a")); }, IsOk()));
  Must(MakeThingApi().Patch(
      MakeKey("a"), Patch::Merge(MustParseYaml("metadata: {finalizers: [example.com/backup]}"))));
  EXPECT_THAT(RunCli({"uninstall", namespace_, "--cascade"}),
              AllOf(Exits(1, namespace_ + "/a"), Exits(1, "nothing was deleted")));
  EXPECT_FALSE(GetBinding().metadata.deletion_timestamp);

  EXPECT_THAT(RunCli({"uninstall", namespace_, "--cascade", "--yes", "--wait=false"}), Exits(0));
  EXPECT_TRUE(Eventually([&] { return DescribeState("a"); },
                         HasSubstr("waiting for the deletion of Thing")));
  TRIMTAB_EXPECT_OK(MakeDirectApi<Deployment>().Get(MakeKey("operator")));
  Must(MakeThingApi().Patch(MakeKey("a"),
                            Patch::Merge(MustParseYaml("metadata: {finalizers: null}"))));
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Deployment>().Get(MakeKey("operator")); },
                         IsNotFound()));
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<ServiceInstance>().Get(MakeKey("a")); }, IsNotFound()));
}

TEST_F(ServiceInstanceTest, SamplePackageInstanceBecomesReady) {
  Must(LoadPlugin(GetBuildPath("lib/trimtab/webapp.so"), processors_));
  config_ = GetProxiedConfig();
  StartProcessors();
  ASSERT_THAT(RunCli({"install", GetSourcePath("manifests/samples/webapp-package"), "--adopt"}),
              Exits(0, "webapp: Running at version 0.1.0"));
  const std::string values = dir_.Write("values.yaml", "config: {value: from-a-file}");
  EXPECT_THAT(RunCli({"instance", "create", "a", "--binding", "webapp", "--values", values, "--set",
                      "replicas=2", "--set", "config.v=1.10"}),
              Exits(0, "a: Running"));
  EXPECT_EQ(Must(MakeDirectApi<ConfigMap>().Get(MakeKey("a"))).data,
            (Map<std::string>{{"v", "1.10"}, {"value", "from-a-file"}}));
  EXPECT_EQ(Must(MakeDirectApi<Deployment>().Get(MakeKey("a"))).status.ready_replicas, 2);
}

}  // namespace
}  // namespace trimtab::testing
