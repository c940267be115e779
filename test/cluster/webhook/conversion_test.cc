// Tests adding a version to a CRD that has objects, and converting those objects.

#include "host_test.h"
#include "trimtab/host/manifests.h"

namespace trimtab::testing {
namespace {

// Tests with a CRD whose storage version v2 renames spec.size to spec.count. Each test has its own
// API group.
class CrdConversionTest : public HostTest {
 protected:
  CrdConversionTest() {
    options_.webhook_address = FormatLoopbackAddress(FindFreePort());
    options_.webhook_url = "https://" + options_.webhook_address;
    processors_.For("gauge", GetResource("v1")).Sync([](Context&, const Object&) {
      return Done();
    });
    ApplyWithKubectl(WriteCrd(FormatVersion("v1", "size", /*is_storage_version=*/true)));
    Discovery discovery(direct_client_);
    EXPECT_TRUE(Eventually([&] { return discovery.Find(group_ + "/v1", "Gauge"); }, IsOk()));
  }

  // Deletes the CRD, because a CRD whose conversion webhook is unreachable would stall the garbage
  // collector in later tests.
  void TearDown() override {
    Must(crds_.Patch(crd_key_, Patch::Merge(MustParseYaml(
                                   "spec: {conversion: {strategy: None, webhook: null}}"))));
    Must(crds_.Delete(crd_key_));
    EXPECT_TRUE(Eventually([&] { return crds_.Get(crd_key_); }, IsNotFound()));
  }

  Resource GetResource(const char* version) const {
    return {group_, version, "Gauge", "gauges", /*namespaced=*/true};
  }
  Api<Object> MakeApi(const char* version) const { return {direct_client_, GetResource(version)}; }

  static std::string FormatVersion(const char* name, const char* field, bool is_storage_version) {
    return StrCat("{name: ", name,
                  ", served: true, storage: ", is_storage_version ? "true" : "false",
                  ", schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, "
                  "properties: {",
                  field, ": {type: integer}}}}}}}");
  }

  std::string WriteCrd(const std::string& versions) const {
    return dir_.Write(
        "crd.yaml", StrCat("apiVersion: apiextensions.k8s.io/v1\nkind: "
                           "CustomResourceDefinition\nmetadata: {name: ",
                           crd_key_.name, "}\nspec: {group: ", group_,
                           ", scope: Namespaced, names: {kind: Gauge, plural: gauges}, versions: [",
                           versions, "]}"));
  }

  std::string WriteTwoVersionCrd() const {
    return WriteCrd(StrCat(FormatVersion("v1", "size", /*is_storage_version=*/false), ", ",
                           FormatVersion("v2", "count", /*is_storage_version=*/true)));
  }

  // Declares the conversion between v1 and v2. The conversion from v1 to v2 calls
  // `convert_metadata` to compute the metadata of its output.
  void DeclareConversion(const std::function<Json(const Json&)>& convert_metadata =
                             [](const Json&) { return Json(); }) {
    Must(processors_.Find("gauge"))
        ->spec()
        .hooks.versions.push_back(
            {.api_version = group_ + "/v2",
             .to_hub = [](const Json& input) -> Json {
               return Json::Map{{"spec", Json::Map{{"size", input["spec"]["count"]}}}};
             },
             .from_hub = [=](const Json& input) -> Json {
               return Json::Map{{"metadata", convert_metadata(input["metadata"])},
                                {"spec", Json::Map{{"count", input["spec"]["size"]}}}};
             }});
  }

  // Does the equivalent of `trimtab manifests --crd FILE --webhook-url URL | kubectl apply`.
  void ApplyGeneratedCrd(const char* kubectl_flag = "--server-side") {
    const std::vector<Json> crds = Must(BuildCrdManifests(
        processors_, options_.installation, WriteTwoVersionCrd(), options_.webhook_url));
    ApplyWithKubectl(dir_.Write("generated.yaml", DumpYaml(crds.at(0))), kubectl_flag);
  }

  static void ApplyWithKubectl(const std::string& path, const char* flag = "--server-side") {
    const CommandResult result = Must(RunCommand(
        {.argv = {"env", "kubectl", "apply", flag, "-f", path}, .env = plane().environment()}));
    if (result.exit_status != 0) throw std::runtime_error(result.err);
  }

  void CreateGauge(Map<std::string> annotations = {}) const {
    Must(MakeApi("v1").Create({.api_version = group_ + "/v1",
                               .kind = "Gauge",
                               .metadata = {.name = "a", .annotations = std::move(annotations)},
                               .fields = MustParseYaml("spec: {size: 3}")}));
  }

  Object WaitForConvertedGauge() const {
    absl::StatusOr<Object> gauge;
    EXPECT_TRUE(
        Eventually([&] { return (gauge = MakeApi("v2").Get(MakeKey("a"))).status(); }, IsOk()));
    return Must(gauge);
  }

  Json GetCaBundle() const {
    return Must(crds_.Get(crd_key_))
        .fields["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"];
  }

  std::vector<std::string> GetStartupWarnings() {
    const std::jthread host = StartReadyHost();
    return log_.lines(Severity::kWarning);
  }

  const std::string group_ = namespace_ + ".trimtab.dev";
  const ObjectKey crd_key_{.name = "gauges." + group_};
  const Api<Object> crds_{
      direct_client_,
      {"apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions"}};
};

TEST_F(CrdConversionTest, WriteBeforeTheOperatorStartsFailsAndLosesNoField) {
  CreateGauge();
  DeclareConversion();
  ApplyGeneratedCrd();
  const Patch patch = Patch::Merge(MustParseYaml("metadata: {labels: {edited: x}}"));
  EXPECT_TRUE(
      Eventually([&] { return MakeApi("v2").Patch(MakeKey("a"), patch).status().ToString(); },
                 HasSubstr("conversion webhook")));
  EXPECT_THAT(MakeApi("v1").Patch(MakeKey("a"), patch), Not(IsOk()));

  const std::jthread host = StartReadyHost();
  EXPECT_TRUE(Eventually([&] { return MakeApi("v1").Patch(MakeKey("a"), patch); }, IsOk()));
  EXPECT_EQ(WaitForConvertedGauge().fields["spec"], MustParseYaml("count: 3"));
  EXPECT_THAT(log_.lines(Severity::kWarning), Not(Contains(HasSubstr("--crd"))));
}

TEST_F(CrdConversionTest, ApplyingTheCrdAgainKeepsTheCaBundle) {
  DeclareConversion();
  ApplyGeneratedCrd();
  // The returned thread is destroyed immediately, which stops the host, so nothing repairs the CA
  // bundle afterwards.
  StartReadyHost();
  const Json bundle = GetCaBundle();
  ASSERT_TRUE(bundle.is_string());
  for (const char* flag : {"--server-side", "--server-side=false", "--server-side=false"}) {
    ApplyGeneratedCrd(flag);
    EXPECT_EQ(GetCaBundle(), bundle) << flag;
  }
}

TEST_F(CrdConversionTest, LastReplicaKeepsConversionAndWarns) {
  DeclareConversion();
  ApplyGeneratedCrd();
  StartReadyHost();  // The returned thread is destroyed immediately, which stops the host.
  EXPECT_EQ(Must(crds_.Get(crd_key_)).fields["spec"]["conversion"]["strategy"], "Webhook");
  EXPECT_THAT(log_.lines(Severity::kWarning),
              Contains(HasSubstr(crd_key_.name + " keeps its conversion webhook")));
}

TEST_F(CrdConversionTest, SettingOneAnnotationKeepsTheOthers) {
  CreateGauge({{"trimtab.dev/paused", "true"}});
  DeclareConversion([](const Json&) { return MustParseYaml("annotations: {converted: x}"); });
  ApplyGeneratedCrd();
  const std::jthread host = StartReadyHost();
  EXPECT_EQ(WaitForConvertedGauge().metadata.annotations,
            (Map<std::string>{{"trimtab.dev/paused", "true"}, {"converted", "x"}}));
}

TEST_F(CrdConversionTest, ErasingTheOnlyAnnotationRemovesIt) {
  CreateGauge({{"legacy", "x"}});
  DeclareConversion([](Json metadata) {
    metadata.Mutable("annotations").Erase("legacy");
    return metadata;
  });
  ApplyGeneratedCrd();
  const std::jthread host = StartReadyHost();
  EXPECT_THAT(WaitForConvertedGauge().metadata.annotations, IsEmpty());
}

TEST_F(CrdConversionTest, StartWarnsOfMissingConversionUnderGeneratedRbac) {
  Must(plane().Apply(WriteTwoVersionCrd()));
  options_.installation.namespaces.clear();
  UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  EXPECT_THAT(GetStartupWarnings(),
              Contains(AllOf(HasSubstr(crd_key_.name), HasSubstr("v1 and v2 differ at .spec.count"),
                             HasSubstr("trimtab manifests --crd"))));
}

TEST_F(CrdConversionTest, StartWarnsBeforeItAddsMissingConversion) {
  Must(plane().Apply(WriteTwoVersionCrd()));
  DeclareConversion();
  EXPECT_THAT(GetStartupWarnings(), Contains(HasSubstr("has no conversion webhook")));
  EXPECT_TRUE(GetCaBundle().is_string());
}

TEST_F(CrdConversionTest, StartWarnsOfSeveralVersionsWhenTheCrdIsForbidden) {
  Must(plane().Apply(WriteTwoVersionCrd()));
  UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  EXPECT_THAT(GetStartupWarnings(),
              Contains(AllOf(HasSubstr("cannot check"), HasSubstr("serves versions v2, v1"))));
}

TEST_F(CrdConversionTest, StartDoesNotWarnOfOneVersionWhenTheCrdIsForbidden) {
  UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  EXPECT_THAT(GetStartupWarnings(), Not(Contains(HasSubstr("conversion"))));
}

}  // namespace
}  // namespace trimtab::testing
