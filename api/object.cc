#include "trimtab/api/object.h"

#include "trimtab/api/codec.h"
#include "trimtab/api/tables.h"
#include "trimtab/api/text.h"

// offsetof is well defined for any aggregate without virtual bases, in GCC and Clang.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace trimtab {
namespace {

constexpr const TypeInfo* kString = &tables::kScalar<Shape::kString>;

constexpr std::array<FieldInfo, 3> kObjectFields = {{
    {"apiVersion", kString, offsetof(Object, api_version)},
    {"kind", kString, offsetof(Object, kind)},
    {"metadata", &meta::v1::ObjectMeta::kType, offsetof(Object, metadata)},
}};

// Every built-in kind has its metadata in protobuf field 1.
constexpr std::array<FieldInfo, 1> kPartialObjectFields = {{
    {"metadata", &meta::v1::ObjectMeta::kType, 0, Presence::kOmitEmpty, {1}},
}};

absl::StatusOr<Object> ParseObject(const Json& document) {
  TRIMTAB_ASSIGN_OR_RETURN(Object object, FromJson<Object>(document.Dump()));
  if (object.api_version.empty() || object.kind.empty()) {
    return absl::InvalidArgumentError("apiVersion and kind must not be empty");
  }
  return object;
}

}  // namespace

constinit const TypeInfo Object::kType = [] {
  TypeInfo type = tables::Struct<Object>(kObjectFields);
  type.extra_fields_offset = offsetof(Object, fields);
  return type;
}();

constinit const TypeInfo PartialObject::kType = tables::Struct<PartialObject>(kPartialObjectFields);

absl::StatusOr<std::vector<Object>> ParseManifest(std::string_view text) {
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<YamlDocument> documents, ParseYamlDocuments(text));
  std::vector<Object> objects;
  for (const auto& [document, line] : FlattenLists(std::move(documents))) {
    absl::StatusOr<Object> object = ParseObject(document);
    if (!object.ok()) return Annotate(object.status(), StrCat("line ", line));
    objects.push_back(*std::move(object));
  }
  return objects;
}

}  // namespace trimtab
