// Tests how a conversion merges metadata, and which CRDs need a conversion webhook.

#include "framework/webhook/conversion.h"

#include "absl/strings/str_replace.h"
#include "dial.h"
#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/webhook/crds.h"

namespace trimtab::testing {
namespace {

using meta::v1::ObjectMeta;
using MetadataConverter = std::function<void(const ObjectMeta& input, ObjectMeta& output)>;

// Returns hooks in which both directions of the conversion run `convert_metadata`, on an output
// that starts empty.
Hooks MakeDialHooks(const MetadataConverter& convert_metadata = [](const auto&, auto&) {}) {
  Hooks hooks{.name = "dial", .resource = GetApiResource<::v1::Dial>()};
  TypedHooks<::v1::Dial>{hooks}.Converts<::v2::Dial>(
      [=](const ::v2::Dial& input) {
        ::v1::Dial output;
        convert_metadata(input.metadata, output.metadata);
        return output;
      },
      [=](const ::v1::Dial& input) {
        ::v2::Dial output;
        convert_metadata(input.metadata, output.metadata);
        return output;
      });
  return hooks;
}

// Converts a Dial with the YAML `metadata` from v1 to v2, and returns the result's metadata.
Json ConvertMetadata(std::string_view metadata, const MetadataConverter& convert_metadata) {
  const Json object =
      MustParseYaml(StrCat("{apiVersion: test.trimtab.dev/v1, kind: Dial, metadata: ", metadata,
                           ", spec: {millimetres: 1}}"));
  return Must(webhook_internal::ConvertObject(MakeDialHooks(convert_metadata), object,
                                              "test.trimtab.dev/v2"))["metadata"];
}

TEST(ConversionMetadataTest, UnmodifiedMetadataIsPreserved) {
  const char* metadata = "{name: a, uid: u, finalizers: [f], labels: {l: x}, annotations: {a: x}}";
  EXPECT_EQ(ConvertMetadata(metadata, [](const auto&, auto&) {}), MustParseYaml(metadata));
}

TEST(ConversionMetadataTest, SettingKeysOnANewObjectKeepsTheOthers) {
  EXPECT_EQ(ConvertMetadata("{labels: {l: x}, annotations: {a: x, b: x}}",
                            [](const auto&, ObjectMeta& output) {
                              output.labels["m"] = "new";
                              output.annotations["a"] = "new";
                            }),
            MustParseYaml("{labels: {l: x, m: new}, annotations: {a: new, b: x}}"));
}

TEST(ConversionMetadataTest, CopyingOnlyIdentityFieldsKeepsLabelsAndAnnotations) {
  const char* metadata = "{name: a, uid: u, labels: {l: x}, annotations: {a: x}}";
  EXPECT_EQ(ConvertMetadata(metadata,
                            [](const ObjectMeta& input, ObjectMeta& output) {
                              output = {.name = input.name, .uid = input.uid};
                            }),
            MustParseYaml(metadata));
}

TEST(ConversionMetadataTest, AssigningAMapOfCopiedMetadataMergesByKey) {
  EXPECT_EQ(ConvertMetadata("{annotations: {a: x}}",
                            [](const ObjectMeta& input, ObjectMeta& output) {
                              output = input;
                              output.annotations = {{"b", "new"}};
                            }),
            MustParseYaml("{annotations: {a: x, b: new}}"));
}

TEST(ConversionMetadataTest, ErasingTheOnlyKeyFromCopiedMetadataRemovesIt) {
  EXPECT_EQ(ConvertMetadata("{name: a, labels: {l: x}, annotations: {a: x}}",
                            [](const ObjectMeta& input, ObjectMeta& output) {
                              output = input;
                              output.labels.erase("l");
                              output.annotations.erase("a");
                            }),
            MustParseYaml("{name: a}"));
}

TEST(ConversionMetadataTest, ErasingFromOneCopiedMapKeepsTheOtherMap) {
  EXPECT_EQ(ConvertMetadata("{labels: {l: x}, annotations: {a: x}}",
                            [](const ObjectMeta& input, ObjectMeta& output) {
                              output.annotations = input.annotations;
                              output.annotations.erase("a");
                            }),
            MustParseYaml("{labels: {l: x}}"));
}

TEST(ConversionMetadataTest, ClearingAMapOfCopiedMetadataRemovesItsKeys) {
  EXPECT_EQ(ConvertMetadata("{labels: {l: x}, annotations: {a: x}}",
                            [](const ObjectMeta& input, ObjectMeta& output) {
                              output = input;
                              output.annotations.clear();
                            }),
            MustParseYaml("{labels: {l: x}}"));
}

TEST(ConversionMetadataTest, ConverterThatRejectsUnknownKeysKeepsLabelsAndAnnotations) {
  EXPECT_EQ(ConvertMetadata("{labels: {l: x}}",
                            [](const ObjectMeta& input, ObjectMeta&) {
                              if (input.labels.size() > 1) throw std::invalid_argument("labels");
                            }),
            MustParseYaml("{labels: {l: x}}"));
}

// Runs CheckCrdConversion on a CRD whose spec has `v1_schema` in version v1 and `v2_schema` in
// version v2.
absl::Status CheckSpecSchemas(std::string_view v1_schema, std::string_view v2_schema) {
  const auto format_version = [](const char* name, std::string_view spec) {
    return StrCat("{name: ", name, ", schema: {openAPIV3Schema: {properties: {spec: ", spec,
                  "}}}}");
  };
  return CheckCrdConversion(
      MustParseYaml(StrCat("spec: {versions: [", format_version("v1", v1_schema), ", ",
                           format_version("v2", v2_schema), "]}")));
}

TEST(CheckCrdConversionTest, StructuralDifferenceIsReportedWithItsPath) {
  for (const auto& [v1_schema, v2_schema, path] : std::vector<std::array<std::string, 3>>{
           {"{properties: {a: {}}}", "{properties: {}}", ".spec.a,"},
           {"{properties: {}}", "{properties: {a: {}}}", ".spec.a,"},
           {"{type: integer}", "{type: string}", ".spec,"},
           {"{enum: [fast]}", "{enum: [Fast]}", ".spec,"},
           {"{default: 1}", "{default: 2}", ".spec,"},
           {"{x-kubernetes-preserve-unknown-fields: true}", "{}", ".spec,"},
           {"{items: {properties: {description: {}}}}", "{items: {}}", ".spec[*].description,"},
           {"{additionalProperties: {type: string}}", "{additionalProperties: {type: integer}}",
            ".spec.*,"}}) {
    EXPECT_THAT(CheckSpecSchemas(v1_schema, v2_schema),
                Fails(Code::kFailedPrecondition, "versions v1 and v2 differ at " + path));
  }
}

TEST(CheckCrdConversionTest, DescriptionsAndValidationRulesAreIgnored) {
  TRIMTAB_EXPECT_OK(CheckSpecSchemas("{description: old, enum: [a, b], nullable: false}",
                                     "{description: new, enum: [b, a], maxLength: 3}"));
}

class LoadCrdsTest : public ::testing::Test {
 protected:
  absl::StatusOr<std::vector<Json>> LoadCrdsFromText(const std::string& text,
                                                     const std::vector<Hooks>& hooks,
                                                     const std::string& url = "") const {
    return LoadCrds(directory_.Write("crd.yaml", text), hooks,
                    {.name = "dials", .namespace_ = "system", .url = url});
  }

  const TempDir directory_;
  const std::string dials_crd_yaml_ = Must(ReadFile(GetSourcePath("test/cluster/dials.yaml")));
};

TEST_F(LoadCrdsTest, ConversionWebhookReferencesServiceAndOmitsCaBundle) {
  EXPECT_EQ(Must(LoadCrdsFromText(dials_crd_yaml_, {MakeDialHooks()})).at(0)["spec"]["conversion"],
            MustParseYaml(R"(
strategy: Webhook
webhook:
  conversionReviewVersions: [v1]
  clientConfig:
    service: {namespace: system, name: dials-webhooks, path: /convert/dial, port: 443}
)"));
}

TEST_F(LoadCrdsTest, ExplicitStrategyNoneIsReplaced) {
  const Json crd = Must(LoadCrdsFromText(dials_crd_yaml_ + "  conversion: {strategy: None}\n",
                                         {MakeDialHooks()}))
                       .at(0);
  EXPECT_EQ(crd["spec"]["conversion"]["strategy"], "Webhook");
}

TEST_F(LoadCrdsTest, WebhookInTheFileIsKept) {
  const std::string text = dials_crd_yaml_ + "  conversion: {strategy: Webhook, webhook: {}}\n";
  EXPECT_THAT(Must(LoadCrdsFromText(text, {})), ElementsAre(MustParseYaml(text)));
  EXPECT_THAT(Must(LoadCrdsFromText(text, {MakeDialHooks()})), ElementsAre(MustParseYaml(text)));
}

TEST_F(LoadCrdsTest, VersionWithoutAConverterIsRejected) {
  EXPECT_THAT(LoadCrdsFromText(absl::StrReplaceAll(dials_crd_yaml_, {{"name: v2", "name: v3"}}),
                               {MakeDialHooks()}),
              Fails(Code::kFailedPrecondition, "cannot convert test.trimtab.dev/v3"));
}

TEST_F(LoadCrdsTest, PlainHttpUrlIsRejected) {
  EXPECT_THAT(LoadCrdsFromText(dials_crd_yaml_, {MakeDialHooks()}, "http://127.0.0.1:9443"),
              Fails(Code::kInvalidArgument, "expected https://HOST:PORT"));
}

TEST_F(LoadCrdsTest, FileWithoutACrdIsRejected) {
  EXPECT_THAT(LoadCrdsFromText("kind: Pod", {}),
              Fails(Code::kInvalidArgument, "holds no CustomResourceDefinition"));
}

TEST(ManifestsCommandTest, CrdWithOneVersionIsPrintedUnchanged) {
  const std::string path = GetSourcePath("manifests/crds/webapps.yaml");
  EXPECT_EQ(MustParseYaml(RunTrimtabCommand({"manifests", "--crd", path}).out),
            MustParseYaml(Must(ReadFile(path))));
}

TEST(ManifestsCommandTest, DifferingVersionsWithoutConverterFailWithoutOutput) {
  const CommandResult result =
      RunTrimtabCommand({"manifests", "--crd", GetSourcePath("manifests/crds/webapps.yaml"),
                         "--crd", GetSourcePath("test/cluster/dials.yaml")});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, AllOf(HasSubstr("v1 and v2 differ at .spec"), HasSubstr(".Converts")));
}

}  // namespace
}  // namespace trimtab::testing
