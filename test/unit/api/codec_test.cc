#include <filesystem>
#include <regex>

#include "support.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/apps_v1.h"
#include "trimtab/api/builtin_version.h"
#include "trimtab/api/convert.h"
#include "trimtab/api/files.h"
#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/resource_v1.h"
#include "widget.h"

namespace trimtab::testing {
namespace {

using apps::v1::Deployment;
using core::v1::Pod;

void ExpectFixtureRoundTrips(const std::string& path_stem, const TypeInfo& type) {
  const std::string protobuf = Must(ReadFile(path_stem + ".pb"));
  const Json json = Must(Json::Parse(Must(ReadFile(path_stem + ".json"))));
  const AnyValue from_protobuf = MakeAnyValue(type);
  TRIMTAB_ASSERT_OK(
      DecodeProtobuf(type, Must(Envelope::Parse(protobuf)).message, from_protobuf.get()));
  EXPECT_EQ(FindUnknownField(type, from_protobuf.get(), Encoding::kProtobuf), std::nullopt);
  for (const Json& text : {json, MustParseYaml(Must(ReadFile(path_stem + ".yaml")))}) {
    const AnyValue decoded = MakeAnyValue(type);
    TRIMTAB_ASSERT_OK(DecodeJson(type, text.Dump(), decoded.get()));
    EXPECT_TRUE(Equal(type, decoded.get(), from_protobuf.get()));
    const std::string message = EncodeProtobuf(type, decoded.get());
    const AnyValue round_tripped = MakeAnyValue(type);
    TRIMTAB_ASSERT_OK(DecodeProtobuf(type, message, round_tripped.get()));
    EXPECT_TRUE(Equal(type, round_tripped.get(), from_protobuf.get()));
    // The fixture of a recursive type ends in an empty string. Go encodes that string and this
    // encoder omits it, so the bytes of such a fixture cannot be compared.
    if (json.Dump().contains(R"(:"")")) continue;
    EXPECT_EQ(message, Must(Envelope::Parse(protobuf)).message);
  }
  Json encoded = Must(Json::Parse(EncodeJson(type, from_protobuf.get())));
  if (!json.contains("kind")) {  // A WatchEvent has no apiVersion or kind.
    encoded.Erase("apiVersion");
    encoded.Erase("kind");
  }
  EXPECT_EQ(encoded, json);
  EXPECT_EQ(MustParseYaml(DumpYaml(encoded)), json);
}

// A fixture from an older release lacks some fields, which the encoders may add with zero values.
// This function therefore checks that no value is lost or changed, instead of comparing bytes.
void ExpectOlderFixtureRoundTrips(const std::string& path_stem, const TypeInfo& type) {
  const std::string protobuf = Must(ReadFile(path_stem + ".pb"));
  const AnyValue from_protobuf = MakeAnyValue(type);
  TRIMTAB_ASSERT_OK(
      DecodeProtobuf(type, Must(Envelope::Parse(protobuf)).message, from_protobuf.get()));
  EXPECT_EQ(FindUnknownField(type, from_protobuf.get(), Encoding::kProtobuf), std::nullopt);
  const AnyValue from_json = MakeAnyValue(type);
  TRIMTAB_ASSERT_OK(DecodeJson(type, Must(ReadFile(path_stem + ".json")), from_json.get()));
  EXPECT_TRUE(Equal(type, from_json.get(), from_protobuf.get()));
  for (const Encoding encoding : {Encoding::kJson, Encoding::kProtobuf}) {
    const std::string bytes = encoding == Encoding::kJson ? EncodeJson(type, from_json.get())
                                                          : EncodeProtobuf(type, from_json.get());
    const AnyValue decoded = MakeAnyValue(type);
    TRIMTAB_ASSERT_OK(Decode(type, bytes, encoding, decoded.get()));
    EXPECT_TRUE(Equal(type, decoded.get(), from_json.get()));
  }
}

// Calls `check` with the path, without its extension, of each stable kind's fixture in `archive`.
void ForEachStableFixture(const std::string& archive,
                          void (*check)(const std::string& path_stem, const TypeInfo& type)) {
  const TempDir directory;
  ASSERT_EQ(
      Must(RunCommand({.argv = {"tar", "-xzf", archive, "-C", directory.path()}})).exit_status, 0);
  const std::regex stable_fixture_pattern(R"((.*)\.(v\d+)\.(\w+)\.pb)");
  int kind_count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(directory.path())) {
    const std::string name = file.path().filename();
    std::smatch parts;
    if (!std::regex_match(name, parts, stable_fixture_pattern)) continue;
    SCOPED_TRACE(name);
    const TypeInfo* type = FindBuiltinKind(
        FormatApiVersion(parts[1] == "core" ? "" : parts.str(1), parts.str(2)), parts.str(3));
    ASSERT_NE(type, nullptr);
    check(file.path().parent_path() / file.path().stem(), *type);
    ++kind_count;
  }
  EXPECT_GE(kind_count, 85);
}

TEST(CodecTest, UpstreamFixturesOfStableKindsRoundTrip) {
  const std::string name = StrCat("kubernetes-1.", kBuiltinTypesMinorVersion, "-fixtures.tar.gz");
  const std::optional<std::string> archive = FindRealInput(name);
  if (!archive) GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no " << name;
  ForEachStableFixture(*archive, ExpectFixtureRoundTrips);
}

TEST(CodecTest, UpstreamFixturesOfOlderReleaseRoundTrip) {
  const std::optional<std::string> archive = FindRealInput("kubernetes-1.34-fixtures.tar.gz");
  if (!archive) GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no kubernetes-1.34-fixtures.tar.gz";
  ForEachStableFixture(*archive, ExpectOlderFixtureRoundTrips);
}

TEST(CodecTest, CounterInDeviceCounterConsumptionEncodesValueAndValueFrom) {
  const Map<resource::v1::Counter> counters = {
      {"fixed", {.value = "1Gi"}}, {"shared", {.value_from = {{.capacity_name = "memory"}}}}};
  const resource::v1::DeviceCounterConsumption consumption{.counters = counters};
  EXPECT_EQ(Must(ToJsonValue(consumption))["counters"],
            MustParseYaml("{fixed: {value: 1Gi}, shared: {valueFrom: {capacityName: memory}}}"));
}

TEST(CodecTest, OptionalFieldDistinguishesAbsentFromZero) {
  const Deployment deployment{
      .spec = {.replicas = 0,
               .template_ = {.spec = {.volumes = {{.name = "v", .empty_dir = {}}}}}}};
  EXPECT_EQ(
      Must(ToJsonValue(deployment))["spec"],
      MustParseYaml(
          "{replicas: 0, template: {spec: {containers: [], volumes: [{name: v, emptyDir: {}}]}}}"));
  EXPECT_EQ(Must(FromProtobuf<Deployment>(ToProtobuf(deployment))), deployment);
  EXPECT_NE(deployment, Deployment());
}

TEST(CodecTest, ApplyEncodingOmitsZeroValues) {
  const core::v1::Service service{.spec = {.ports = {{.name = "http"}}}};
  EXPECT_EQ(MustParseYaml(EncodeJson(core::v1::Service::kType, &service, {.for_apply = true})),
            MustParseYaml("{apiVersion: v1, kind: Service, spec: {ports: [{name: http}]}}"));
}

TEST(CodecTest, CustomResourceEncodingPreservesZeroValues) {
  EXPECT_EQ(Must(ToJsonValue(Widget{.spec = {.enabled = false, .text = ""}}))["spec"],
            MustParseYaml("{size: 0, enabled: false, text: ''}"));
}

TEST(CodecTest, CustomResourceDecodesLargeIntegerAndNull) {
  const auto widget = Must(FromYaml<Widget>("spec: {size: 9007199254740993, note: null}"));
  EXPECT_EQ(widget.spec.size, 9007199254740993);
  EXPECT_EQ(widget.spec.note, std::nullopt);
}

TEST(CodecTest, DecodedNullOrEmptyValueIsPreservedUntilSet) {
  const Json spec = MustParseYaml("{size: 1, note: null, parts: []}");
  auto widget = Must(FromJson<Widget>(Json(Json::Map{{"spec", spec}}).Dump()));
  EXPECT_EQ(Must(ToJsonValue(widget))["spec"], spec);
  widget.spec.note = "set";
  EXPECT_EQ(ToJson(widget.spec), R"({"note":"set","size":1,"parts":[]})");
}

TEST(CodecTest, UnknownJsonFieldIsPreserved) {
  auto pod = Must(FromYaml<Pod>("spec: {containers: [{name: a, future: {x: [1]}}]}"));
  pod.spec.containers[0].name = "b";
  EXPECT_EQ(Must(ToJsonValue(pod))["spec"],
            MustParseYaml("containers: [{name: b, future: {x: [1]}}]"));
  EXPECT_EQ(FindUnknownField(Pod::kType, &pod, Encoding::kJson), "spec.containers[0].future");
}

TEST(CodecTest, UnknownProtobufFieldIsPreserved) {
  // The message encodes a Volume named "v", whose inlined VolumeSource has the unknown field number
  // 99.
  const std::string newer_message = "\x0a\x01v\x12\x03\x98\x06\x07";
  core::v1::Volume volume;
  TRIMTAB_ASSERT_OK(DecodeProtobuf(core::v1::Volume::kType, newer_message, &volume));
  EXPECT_EQ(volume.name, "v");
  EXPECT_THAT(EncodeProtobuf(core::v1::Volume::kType, &volume), HasSubstr("\x12\x03\x98\x06\x07"));
}

TEST(CodecTest, DecodeErrorIncludesFieldPath) {
  EXPECT_THAT(FromYaml<Deployment>("spec: {replicas: two}"),
              Fails(Code::kInvalidArgument, "spec.replicas: expected an integer, got a string"));
  EXPECT_THAT(FromYaml<Deployment>("spec: {replicas: 4294967297}"),
              Fails(Code::kInvalidArgument, "32-bit"));
  EXPECT_THAT(FromYaml<Pod>("spec: {containers: [{}, {resources: {limits: {cpu: lots}}}]}"),
              Fails(Code::kInvalidArgument,
                    "spec.containers[1].resources.limits.cpu: \"lots\" is not a quantity"));
  EXPECT_THAT(FromYaml<Pod>("kind: Service"),
              Fails(Code::kInvalidArgument, "expected a Pod, got a Service"));
}

TEST(CodecTest, TruncatedProtobufFailsAtEveryLength) {
  const Pod pod{.metadata = {.name = "a", .labels = {{"b", "c"}}}};
  const std::string message = EncodeProtobuf(Pod::kType, &pod);
  for (size_t size = 1; size < message.size(); ++size) {
    Pod decoded;
    EXPECT_FALSE(DecodeProtobuf(Pod::kType, message.substr(0, size), &decoded).ok()) << size;
  }
}

TEST(CodecTest, SchemaUnionTypesRoundTrip) {
  using apiextensions::v1::CustomResourceDefinition;
  const Json json = MustParseYaml(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: g
  scope: Cluster
  names: {kind: K, plural: ks}
  versions:
  - name: v1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        properties:
          a: {additionalProperties: false, default: {x: [1]}, maximum: 1.5, minimum: 0}
          b: {additionalProperties: {type: string}, enum: [1, null]}
          c: {items: {type: string}, additionalProperties: true}
          d: {items: [{type: string}], dependencies: {e: [f], g: {type: object}}})");
  const auto crd = Must(FromJson<CustomResourceDefinition>(json.Dump()));
  EXPECT_EQ(Must(ToJsonValue(Must(FromProtobuf<CustomResourceDefinition>(ToProtobuf(crd))))), json);
}

TEST(BoxTest, AbsentValueReadsAsDefault) {
  Pod pod;
  EXPECT_EQ(pod.spec.security_context->se_linux_options->user, "");
  EXPECT_FALSE(pod.spec.security_context);
}

TEST(BoxTest, CopyIsDeep) {
  Pod pod;
  pod.spec.security_context.Mutable().run_as_user = 1;
  Pod copy = pod;
  copy.spec.security_context.Mutable().run_as_user = 2;
  EXPECT_EQ(pod.spec.security_context->run_as_user, 1);
}

TEST(ObjectTest, UntypedObjectRoundTripsAndConvertsToTypedKind) {
  const auto object = Must(
      FromYaml<Object>("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: b}}"));
  EXPECT_EQ(object.metadata.name, "a");
  EXPECT_EQ(Must(Convert<Pod>(object)).spec.node_name, "b");
  EXPECT_EQ(Must(FromJson<Object>(ToJson(object))), object);
}

TEST(ConvertManifestTest, ManifestRoundTripsThroughEveryFormat) {
  const std::string yaml = "apiVersion: v1\ndata:\n  a: aGk=\nkind: Secret\nmetadata:\n  name: s\n";
  const std::string json =
      Must(ConvertManifest(Must(ConvertManifest(yaml, Format::kProtobuf)), Format::kJson));
  EXPECT_EQ(MustParseYaml(Must(ConvertManifest(json, Format::kYaml))), MustParseYaml(yaml));
  EXPECT_THAT(
      MustParseYaml(Must(ConvertManifest(yaml + "---\n" + yaml, Format::kJson)))["items"].AsArray(),
      SizeIs(2));
}

TEST(ConvertManifestTest, LossyConversionIsRejected) {
  const std::string yaml = "{apiVersion: v1, kind: Pod, spec: {nodename: a}}";
  EXPECT_EQ(MustParseYaml(Must(ConvertManifest(yaml, Format::kJson)))["spec"]["nodename"], "a");
  EXPECT_THAT(ConvertManifest(yaml, Format::kProtobuf),
              Fails(Code::kInvalidArgument, "spec.nodename: Pod has no such"));
  EXPECT_THAT(ConvertManifest("{apiVersion: x/v1, kind: Z}", Format::kProtobuf),
              Fails(Code::kInvalidArgument, "no protobuf encoding"));
}

}  // namespace
}  // namespace trimtab::testing
