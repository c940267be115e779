// Tests that values are unchanged when they pass between this process, the API server and kubectl.

#include "absl/strings/str_replace.h"
#include "package_test.h"
#include "trimtab/api/apiextensions_v1.h"

namespace trimtab::testing {
namespace {

class RoundTripTest : public ClusterTest {
 protected:
  // Returns the `data` of the ConfigMap in `manifest`, as parsed by kubectl.
  static Json ReadDataWithKubectl(std::string_view manifest) {
    const TempDir directory;
    const CommandResult result = Must(
        RunCommand({.argv = {"env", "kubectl", "create", "--dry-run=client", "--validate=false",
                             "-o", "json", "-f", directory.Write("manifest.yaml", manifest)},
                    .env = plane().environment()}));
    EXPECT_EQ(result.exit_status, 0) << result.err;
    return Json::Parse(result.out).value_or(Json())["data"];
  }

  static constexpr std::string_view kConfigMapHeader =
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n";
};

// The test data has every code point of the Basic Multilingual Plane and those at the boundaries of
// the other planes, in both keys and values. Each code point is surrounded by spaces, because a
// YAML parser strips the spaces around a character that it reads as a line break.
Json::Map MakeCodePointSweep() {
  Json::Map sweep;
  std::string escaped_text;
  for (uint32_t value = 0; value <= 0x10FFFF; ++value) {
    if ((value >= 0xD800 && value <= 0xDFFF) || (value > 0xFFFF && (value + 2) % 0x10000 > 3))
      continue;
    const auto escape = [](uint32_t unit) {
      return StrCat("\\u", absl::Hex(unit, absl::kZeroPad4));
    };
    escaped_text += value <= 0xFFFF
                        ? escape(value)
                        : escape(0xD7C0 + (value >> 10)) + escape(0xDC00 + value % 0x400);
    escaped_text += ' ';
    if (value % 64 != 63) continue;
    const Json text = Must(Json::Parse(StrCat("\" ", std::exchange(escaped_text, ""), "\"")));
    sweep[text.AsString()] = text;
  }
  return sweep;
}

TEST_F(RoundTripTest, ApplyStoresEveryCodePointIntact) {
  const Json sweep = MakeCodePointSweep();
  Must(MakeDirectApi<Widget>().Apply({.metadata = {.name = "a"}, .spec = {.free = sweep}}));
  EXPECT_TRUE(Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).spec.free == sweep);
}

TEST_F(RoundTripTest, KubectlReadsEveryCodePointOfYamlOutput) {
  Json manifest = MustParseYaml(kConfigMapHeader);
  manifest.Mutable("data") = MakeCodePointSweep();
  EXPECT_TRUE(ReadDataWithKubectl(DumpYaml(manifest)) == manifest["data"]);
}

TEST_F(RoundTripTest, LargeNumbersSurviveWatchListAndUpdate) {
  const Json numbers = Json::Map{{"values", Json::Array{0x1p64, -0x1p64, 1e19, 1e20, 1e21, 1.5e300,
                                                        5e-324, INT64_MAX, INT64_MIN}}};
  Cluster cluster(direct_client_, {.namespaces = {namespace_}});
  const Cache<Widget> cache = cluster.Watch<Widget>();
  Must(cache.WaitForSync(test_deadline_));
  const Widget applied_widget =
      Must(MakeDirectApi<Widget>().Apply({.metadata = {.name = "a"}, .spec = {.free = numbers}}));
  EXPECT_EQ(applied_widget.spec.free, numbers);
  EXPECT_TRUE(Eventually(
      [&] { return cache.Get(MakeKey("a")); },
      IsOkAndSatisfies([&](const Widget& widget) { return widget.spec.free == numbers; })));
  const Widget listed_widget =
      Must(MakeDirectApi<Widget>().List({.namespace_ = namespace_})).items.at(0);
  // A write that changes nothing keeps the resourceVersion.
  EXPECT_EQ(Must(MakeDirectApi<Widget>().Update(listed_widget)).metadata.resource_version,
            applied_widget.metadata.resource_version);
}

TEST_F(RoundTripTest, CrdWithUint64MaximumIsReadInBothEncodings) {
  using apiextensions::v1::CustomResourceDefinition;
  const auto crd = Must(FromYaml<Object>(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: odometers.test.trimtab.dev}
spec:
  group: test.trimtab.dev
  scope: Cluster
  names: {kind: Odometer, plural: odometers}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties: {total: {type: integer, maximum: 18446744073709551615}})"));
  const Object from_json =
      Must(Api<Object>(direct_client_, GetApiResource<CustomResourceDefinition>())
               .Apply(crd, {.dry_run = true}));
  const CustomResourceDefinition from_protobuf =
      Must(MakeDirectApi<CustomResourceDefinition>().Create(
          Must(Convert<CustomResourceDefinition>(from_json)), {.dry_run = true}));
  EXPECT_EQ(from_json.fields["spec"]["versions"], crd.fields["spec"]["versions"]);
  EXPECT_EQ(Must(ToJsonValue(from_protobuf))["spec"]["versions"], crd.fields["spec"]["versions"]);
}

using RoundTripPackageTest = PackageTest;

TEST_F(RoundTripPackageTest, InstallOfCrdWithUint64MaximumSucceeds) {
  EXPECT_THAT(Install("1.0.0", {.fields = "size: {type: integer, maximum: 18446744073709551615}"}),
              Exits(0));
  ExpectNoWritesInSteadyState(namespace_);
}

// Returns block scalars for each combination of style, chomping mode, body and ending.
std::vector<std::string> MakeBlockScalars() {
  std::vector<std::string> scalars;
  for (const char* header : {"|", "|-", "|+", ">", ">-", ">+", ">2+", ">+2 # a", "&x !!str >+"}) {
    for (const char* body : {"", "\n    a", "\n    a\n    b ", "\n\n    a\n\n    # b",
                             "\n    a\n      b", "\n    a\n     b\n\n    \u00e9"}) {
      for (const char* ending :
           {"", "\n", "\n\n", "\n\n\n", "\n  ", "\n    \n", "\n\n  # c", "\n\n# c\n\n"}) {
        scalars.push_back(StrCat(header, body, ending));
      }
    }
  }
  return scalars;
}

TEST_F(RoundTripTest, BlockScalarParsingMatchesKubectl) {
  const std::vector<std::string> scalars = MakeBlockScalars();
  for (const char* newline : {"\n", "\r\n"}) {
    std::string manifest(kConfigMapHeader);
    for (size_t i = 0; i < scalars.size(); ++i)
      manifest += StrCat("  k", i, ": ", scalars[i], "\n");
    absl::StrReplaceAll({{"\n", newline}}, &manifest);
    const Json expected = ReadDataWithKubectl(manifest);
    const Json actual = MustParseYaml(manifest)["data"];
    for (size_t i = 0; i < scalars.size(); ++i)
      EXPECT_EQ(actual[StrCat("k", i)], expected[StrCat("k", i)]) << Json(scalars[i]);
  }
}

TEST_F(RoundTripTest, ParsingOfBlockScalarAtEndOfFileMatchesKubectl) {
  for (const char* scalar :
       {"|\n    a", "|+\n    a", ">\n    a\n    b", ">+\n    a\n\n", "|+\n    a\n  ",
        "|\n    a\n      ", ">+\n    a\n\n---\n", "|\r\n    a"}) {
    const std::string manifest = StrCat(kConfigMapHeader, "  k: ", scalar);
    EXPECT_EQ(MustParseYaml(manifest)["data"], ReadDataWithKubectl(manifest)) << Json(scalar);
  }
}

TEST_F(RoundTripTest, ParsingOfBlockScalarAfterByteOrderMarkMatchesKubectl) {
  const std::string text = StrCat(kConfigMapHeader, "  j: >+\n    a\n\n  k: |\n    b");
  std::string utf16 = "\xFF\xFE";
  for (const char byte : text) utf16 += {byte, '\0'};
  for (const std::string& manifest : {"\xEF\xBB\xBF" + text, utf16}) {
    EXPECT_EQ(MustParseYaml(manifest)["data"], ReadDataWithKubectl(manifest));
  }
}

TEST_F(RoundTripTest, WriteInJsonRejectsUnknownProtobufField) {
  Pod pod{.metadata = {.name = "a"}, .spec = {.containers = {{.name = "a", .image = "a"}}}};
  // These bytes encode the unknown field number 99 with the value 1.
  pod.spec.unknown_fields.Append(Encoding::kProtobuf, "\x98\x06\x01");
  const auto fails_with_field_path = Fails(Code::kInvalidArgument, "spec.#99");
  EXPECT_THAT(MakeDirectApi<Pod>().Apply(pod), fails_with_field_path);
  TRIMTAB_EXPECT_OK(MakeDirectApi<Pod>().Create(pod, {.dry_run = true}));

  // An unknown JSON field forces the client to send the Pod as JSON.
  pod.metadata.unknown_fields.Append(Encoding::kJson, R"("future":1,)");
  EXPECT_THAT(MakeDirectApi<Pod>().Create(pod), fails_with_field_path);
  pod.metadata.resource_version = "1";
  EXPECT_THAT(MakeDirectApi<Pod>().Update(pod), fails_with_field_path);
}

TEST_F(RoundTripTest, ObjectOfBuiltinKindIsFetchedInJson) {
  PutConfigMap("a");
  Must(Api<Object>(MakeProxiedClient(), GetApiResource<ConfigMap>()).Get(MakeKey("a")));
  EXPECT_EQ(proxy_->requests().back().Header("Accept"), "application/json");
}

}  // namespace
}  // namespace trimtab::testing
