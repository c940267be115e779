#include "targets.h"

#include "absl/strings/escaping.h"
#include "framework/client/config/kubeconfig.h"
#include "framework/wire/framing.h"
#include "package/package.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/selector.h"
#include "trimtab/api/text.h"
#include "trimtab/testing/scratch.h"
#include "trimtab/wire/field_changes.h"
#include "trimtab/wire/record.h"

namespace trimtab::fuzz {
namespace {

void CheckProperty(bool condition, const char* property) {
  if (!condition) throw std::logic_error(property);
}

std::string EncodeValue(const TypeInfo& type, const void* value, Encoding encoding) {
  return encoding == Encoding::kJson ? EncodeJson(type, value) : EncodeProtobuf(type, value);
}

// Runs every operation that a cache performs on an encoded object.
void RunCacheOperations(const TypeInfo& type, std::string_view bytes, Encoding encoding,
                        std::string_view other_bytes) {
  const absl::StatusOr<RecordPtr> uncompressed = Record::From(bytes, encoding);
  if (!uncompressed.ok()) return;
  static RecordCompressor compressor;
  const RecordPtr record = compressor.Compress(*uncompressed);
  CheckProperty(record->bytes() == (*uncompressed)->bytes(),
                "compression must preserve Record::bytes()");
  CheckProperty(record->key().ends_with(record->name()),
                "Record::key() must end with Record::name()");
  (void)std::tuple(record->label("a"), record->annotation("trimtab.dev/paused"), record->owners(),
                   record->IsFinalized(), record->GetAppliedFields("trimtab"));
  CompareFields(type, encoding, other_bytes, record->bytes(), bytes);
  CompareFields(type, encoding, record->bytes(), other_bytes, other_bytes);
}

// The first byte of `input` selects a built-in kind.
template <Encoding kEncoding>
bool FuzzCodec(std::string_view input) {
  if (input.empty()) return false;
  const TypeInfo& type = *BuiltinKinds()[static_cast<uint8_t>(input[0]) % BuiltinKinds().size()];
  input.remove_prefix(1);
  const AnyValue value = MakeAnyValue(type);
  const bool is_accepted = Decode(type, input, kEncoding, value.get()).ok();
  const std::string encoded = EncodeValue(type, value.get(), kEncoding);
  RunCacheOperations(type, input, kEncoding, encoded);
  if (!is_accepted) return false;

  const AnyValue round_tripped = MakeAnyValue(type);
  CheckProperty(Decode(type, encoded, kEncoding, round_tripped.get()).ok(),
                "the encoder's output must decode");
  CheckProperty(EncodeValue(type, round_tripped.get(), kEncoding) == encoded,
                "decoding and re-encoding must produce the same bytes");
  EncodeValue(type, value.get(),
              kEncoding == Encoding::kJson ? Encoding::kProtobuf : Encoding::kJson);
  return true;
}

// The first byte of `input` selects the encoding (bit 0), list or watch (bit 1) and the chunk size.
bool FuzzFraming(std::string_view input) {
  if (input.empty()) return false;
  const auto mode = static_cast<uint8_t>(input[0]);
  const Encoding encoding = (mode & 1) != 0 ? Encoding::kProtobuf : Encoding::kJson;
  const bool is_list = (mode & 2) != 0;
  const auto read_objects = [&](size_t chunk_bytes) -> std::optional<std::vector<std::string>> {
    std::vector<std::string> objects;
    const auto collect_object = [&](std::string_view bytes) {
      objects.emplace_back(bytes);
      return Record::From(bytes, encoding).status();
    };
    internal::ListReader list_reader(encoding);
    internal::WatchReader watch_reader(encoding);
    for (size_t offset = 1; offset < input.size(); offset += chunk_bytes) {
      const std::string data(input.substr(offset, chunk_bytes));
      const absl::Status status =
          is_list
              ? list_reader.Feed(data, collect_object)
              : watch_reader.Feed(data, [&](auto, auto bytes) { return collect_object(bytes); });
      if (!status.ok()) return std::nullopt;
    }
    if (is_list && !list_reader.Finish().ok()) return std::nullopt;
    return objects;
  };
  const auto unchunked_objects = read_objects(input.size());
  CheckProperty(unchunked_objects == read_objects(1 + mode / 4),
                "the objects read must not depend on the chunk size");
  return unchunked_objects && !unchunked_objects->empty();
}

bool FuzzYaml(std::string_view input) {
  const absl::StatusOr<std::vector<YamlDocument>> documents = ParseYamlDocuments(input);
  if (!documents.ok()) return false;
  for (const auto& [value, line] : FlattenLists(*documents)) {
    // !!binary can produce invalid UTF-8, which neither JSON nor YAML output can represent.
    if (!Json::Parse(value.Dump()).ok()) continue;
    const absl::StatusOr<Json> round_tripped = ParseYaml(DumpYaml(value));
    CheckProperty(round_tripped.ok() && *round_tripped == value,
                  "ParseYaml(DumpYaml(value)) must equal value");
  }
  return true;
}

bool FuzzQuantity(std::string_view input) {
  const absl::StatusOr<Quantity> quantity = Quantity::Parse(input);
  if (!quantity.ok()) return false;
  const absl::StatusOr<Quantity> canonical = Quantity::Parse(quantity->Canonical());
  CheckProperty(canonical.ok() && *canonical == *quantity,
                "Canonical() must parse to an equal Quantity");
  CheckProperty(
      canonical->Value() == quantity->Value() && canonical->MilliValue() == quantity->MilliValue(),
      "equal quantities must have equal Value() and MilliValue()");
  return true;
}

bool FuzzSelector(std::string_view input) {
  const absl::StatusOr<Selector> labels = Selector::Parse(input);
  if (labels.ok()) {
    const absl::StatusOr<std::string> text = labels->ToString();
    const absl::StatusOr<Selector> round_tripped =
        text.ok() ? Selector::Parse(*text) : text.status();
    const Map<std::string> sample = {{"a", "b"}, {"c", "7"}};
    CheckProperty(round_tripped.ok() && round_tripped->ToString() == text &&
                      round_tripped->Matches(sample) == labels->Matches(sample),
                  "Selector::ToString() must parse to an equivalent selector");
  }
  const absl::StatusOr<FieldSelector> fields = FieldSelector::Parse(input);
  if (fields.ok()) {
    const absl::StatusOr<FieldSelector> round_tripped = FieldSelector::Parse(fields->ToString());
    CheckProperty(
        round_tripped.ok() && round_tripped->ToString() == fields->ToString() &&
            round_tripped->Matches(Json::Map{{"a", "b"}}) == fields->Matches(Json::Map{{"a", "b"}}),
        "FieldSelector::ToString() must parse to an equivalent selector");
  }
  return labels.ok() || fields.ok();
}

std::string WriteInputFile(std::string_view contents) {
  static const testing::TempDir kDirectory;
  return kDirectory.Write("input-1.0.yaml", contents);
}

// This target only parses: no file, command or server that the kubeconfig names is accessed.
bool FuzzKubeconfig(std::string_view input) {
  client_internal::Kubeconfig kubeconfig;
  return kubeconfig.Merge(WriteInputFile(input)).ok() && kubeconfig.Resolve("", "default").ok();
}

bool FuzzPackage(std::string_view input) {
  const bool is_unpacked =
      package::Unpack({.object = {.spec = {.content = absl::Base64Escape(ToAbslStringView(input)),
                                           .name = "a",
                                           .version = "1"}}})
          .ok();
  const absl::StatusOr<package::Package> parsed_package =
      package::ReadPackage(WriteInputFile(input));
  if (!parsed_package.ok()) return is_unpacked;
  constexpr int kServerMinorVersion = 34;
  package::CheckAgainstServer(*parsed_package, kServerMinorVersion).IgnoreError();
  const auto packed = package::Pack(*parsed_package);
  const auto unpacked = packed.ok() ? package::Unpack(*packed) : packed.status();
  CheckProperty(unpacked.ok() && package::HaveSameObjects(*unpacked, *parsed_package),
                "a packed package must unpack to the same objects");
  return true;
}

constexpr char kPodYaml[] = R"(
apiVersion: v1
kind: Pod
metadata:
  name: a
  namespace: b
  creationTimestamp: 2026-01-02T03:04:05Z
  labels: &labels {a: b}
  annotations: {<<: *labels, trimtab.dev/paused: "true", text: "\u00e9\n"}
  finalizers: [x/y]
  ownerReferences: [{apiVersion: v1, kind: Node, name: m, uid: u, controller: yes}]
  managedFields:
    - {manager: trimtab, operation: Apply, fieldsV1: {f:spec: {f:containers: {'k:{"name":"c"}': {}}}}}
spec:
  containers:
    - name: c
      args:
        - |
          two
          lines
      resources: {limits: {cpu: 1.5, memory: 1Gi}}
      readinessProbe: {httpGet: {port: http}}
  volumes: [{name: v, secret: {defaultMode: 0644}}]
)";

constexpr char kPackageYaml[] = R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.a.b}
spec:
  group: a.b
  names: {kind: Thing, plural: things}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {l: {items: {maximum: 1.5, enum: [1]}}}}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}
)";

constexpr char kKubeconfigYaml[] = R"(
current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: m}}]
clusters:
  - name: k
    cluster: {server: 'https://a', certificate-authority-data: YQ==, proxy-url: 'http://p'}
users:
  - name: u
    user:
      as: x
      as-user-extra: {a: [b]}
      tokenFile: t
      exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./x, env: [{name: A, value: b}]}
)";

// Returns the encoded Pod and CRD, each prefixed with the byte that selects its kind.
std::vector<std::string> MakeObjectSeeds(Encoding encoding) {
  std::vector<std::string> seeds;
  for (const char* text : {kPodYaml, kPackageYaml}) {
    const Json json = ParseYamlDocuments(text).value()[0].value;
    const TypeInfo* type = FindBuiltinKind(json["apiVersion"].AsString(), json["kind"].AsString());
    const AnyValue value = MakeAnyValue(*type);
    CheckProperty(DecodeJson(*type, json.Dump(), value.get()).ok(), "the seed object must decode");
    const auto index = std::ranges::find(BuiltinKinds(), type) - BuiltinKinds().begin();
    seeds.push_back(static_cast<char>(index) + EncodeValue(*type, value.get(), encoding));
  }
  return seeds;
}

// Returns a watch and a list in each encoding, each prefixed with its mode byte for FuzzFraming.
std::vector<std::string> MakeStreamSeeds() {
  constexpr int kLengthDelimitedWireType = 2;
  // Protobuf field numbers of WatchEvent, RawExtension, a list, ListMeta and runtime.Unknown.
  constexpr int kEventTypeField = 1;
  constexpr int kEventObjectField = 2;
  constexpr int kRawExtensionRawField = 1;
  constexpr int kListMetadataField = 1;
  constexpr int kListItemsField = 2;
  constexpr int kResourceVersionField = 2;
  constexpr int kEnvelopeRawField = 2;
  const auto encode_field = [](int field_number, const std::string& bytes) {
    return std::string{static_cast<char>(field_number << 3 | kLengthDelimitedWireType),
                       static_cast<char>(bytes.size())} +
           bytes;
  };
  const core::v1::Pod pod{.metadata = {.name = "a", .labels = {{"a", "]}\"\\"}}}};
  const std::string event =
      encode_field(kEventTypeField, "ADDED") +
      encode_field(kEventObjectField, encode_field(kRawExtensionRawField, ToProtobuf(pod)));
  const std::string list =
      encode_field(kListMetadataField, encode_field(kResourceVersionField, "7")) +
      encode_field(kListItemsField, EncodeProtobuf(pod.kType, &pod));
  return {StrCat("\x10", R"({"type":"ADDED","object":)", ToJson(pod), "}\n"),
          std::string{'\x11', 0, 0, 0, static_cast<char>(event.size())} + event,
          StrCat("\x12", R"({"items":[)", ToJson(pod), R"(],"metadata":{"resourceVersion":"7"}})"),
          StrCat("\x13", Envelope::kMagic, encode_field(kEnvelopeRawField, list))};
}

std::string GzipManifest(std::string_view manifest) {
  std::string gzip;
  absl::Base64Unescape(package::Pack(package::ReadPackage(WriteInputFile(manifest)).value())
                           .value()
                           .object.spec.content,
                       &gzip);
  return gzip;
}

}  // namespace

std::vector<Target> GetTargets() {
  return {{"protobuf", FuzzCodec<Encoding::kProtobuf>, MakeObjectSeeds(Encoding::kProtobuf)},
          {"json", FuzzCodec<Encoding::kJson>, MakeObjectSeeds(Encoding::kJson)},
          {"framing", FuzzFraming, MakeStreamSeeds()},
          {"yaml",
           FuzzYaml,
           {kPodYaml, kPackageYaml, "[0x1F, 0o17, 1_000, 1e3, ~, No, !!binary YQ==, 12:30]"}},
          {"quantity", FuzzQuantity, {"1.5Gi", "-100m", "12e6", "0.000000001"}},
          {"selector", FuzzSelector, {"a in (b,c),!d,c>3,e!=f", R"(a.b==c\,d,e!=)"}},
          {"kubeconfig", FuzzKubeconfig, {kKubeconfigYaml}},
          {"package", FuzzPackage, {kPackageYaml, GzipManifest(kPackageYaml)}}};
}

}  // namespace trimtab::fuzz
