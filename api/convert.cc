#include "trimtab/api/convert.h"

#include "trimtab/api/codec.h"
#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

absl::Status CheckConversionIsLossless(const TypeInfo& type, const void* value, Encoding from,
                                       Format to) {
  if ((from == Encoding::kProtobuf) == (to == Format::kProtobuf)) return absl::OkStatus();
  const std::optional<std::string> field = FindUnknownField(type, value, from);
  if (!field) return absl::OkStatus();
  return absl::InvalidArgumentError(StrCat(*field, ": ", type.kind->kind,
                                           " has no such field in Kubernetes 1.",
                                           kBuiltinTypesMinorVersion, ", so it would be lost"));
}

// Decodes `bytes` into its built-in type, and encodes it as protobuf if `to` is kProtobuf,
// otherwise as JSON.
absl::StatusOr<std::string> TranscodeObject(std::string_view api_version, std::string_view kind,
                                            std::string_view bytes, Encoding from, Format to) {
  if (api_version.empty() || kind.empty()) {
    return absl::InvalidArgumentError("apiVersion and kind must not be empty");
  }
  const TypeInfo* type = FindBuiltinKind(api_version, kind);
  if (type == nullptr) {
    if (from == Encoding::kJson && to != Format::kProtobuf) {
      TRIMTAB_RETURN_IF_ERROR(FromJson<PartialObject>(bytes).status());
      return std::string(bytes);
    }
    return absl::InvalidArgumentError(StrCat(
        api_version, " ", kind, " is not a stable built-in kind, so it has no protobuf encoding"));
  }
  const AnyValue value = MakeAnyValue(*type);
  TRIMTAB_RETURN_IF_ERROR(Decode(*type, bytes, from, value.get()));
  TRIMTAB_RETURN_IF_ERROR(CheckConversionIsLossless(*type, value.get(), from, to));
  return to == Format::kProtobuf ? EncodeEnveloped(*type, value.get())
                                 : EncodeJson(*type, value.get());
}

absl::StatusOr<std::vector<std::string>> TranscodeObjects(std::string_view input, Format format) {
  std::vector<std::string> objects;
  if (input.starts_with(Envelope::kMagic)) {
    TRIMTAB_ASSIGN_OR_RETURN(const Envelope envelope, Envelope::Parse(input));
    if (envelope.message.data() == nullptr)
      return absl::InvalidArgumentError("truncated protobuf: the envelope contains no object");
    TRIMTAB_ASSIGN_OR_RETURN(objects.emplace_back(),
                             TranscodeObject(envelope.api_version, envelope.kind, envelope.message,
                                             Encoding::kProtobuf, format));
    return objects;
  }
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<YamlDocument> documents, ParseYamlDocuments(input));
  if (documents.empty()) return absl::InvalidArgumentError("the input contains no objects");
  for (const auto& [document, line] : FlattenLists(std::move(documents))) {
    absl::StatusOr<std::string> object =
        TranscodeObject(document["apiVersion"].AsString(), document["kind"].AsString(),
                        document.Dump(), Encoding::kJson, format);
    if (!object.ok()) return Annotate(object.status(), StrCat("the object at line ", line));
    objects.push_back(*std::move(object));
  }
  return objects;
}

}  // namespace

absl::StatusOr<std::string> ConvertManifest(std::string_view input, Format format) {
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<std::string> objects, TranscodeObjects(input, format));
  if (format == Format::kProtobuf) {
    if (objects.size() == 1) return std::move(objects[0]);
    return absl::InvalidArgumentError(StrCat("protobuf output requires exactly 1 object, got ",
                                             objects.size(), "; convert each object separately"));
  }
  std::string yaml;
  Json::Array items;
  for (const std::string& object : objects) {
    TRIMTAB_ASSIGN_OR_RETURN(Json item, Json::Parse(object));
    if (format == Format::kYaml) {
      yaml += StrCat(yaml.empty() ? "" : "---\n", DumpYaml(item));
    } else {
      items.push_back(std::move(item));
    }
  }
  if (format == Format::kYaml) return yaml;
  if (items.size() == 1) return items[0].DumpIndented() + "\n";
  Json list = Json::Map{{"apiVersion", "v1"}, {"kind", "List"}};
  list.Mutable("items") = std::move(items);
  return list.DumpIndented() + "\n";
}

}  // namespace trimtab
