#include "crd_safety.h"

#include <algorithm>

#include "release.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {
namespace {

constexpr char kPreserveUnknownFields[] = "x-kubernetes-preserve-unknown-fields";

const Json* FindVersion(const Json& crd, const Json& name) {
  for (const Json& version : crd["spec"]["versions"].AsArray()) {
    if (version["name"] == name) return &version;
  }
  return nullptr;
}

bool HasType(const Json& value, const Json& type) {
  switch (value.type()) {
    case Json::Type::kNull:
      return true;
    case Json::Type::kBool:
      return type == "boolean";
    case Json::Type::kInt:
      return type == "integer" || type == "number";
    case Json::Type::kDouble:
      return type == "number";
    case Json::Type::kString:
      return type == "string";
    default:
      return type == (value.is_array() ? "array" : "object");
  }
}

// Returns the path of a field in `value` that `schema` would prune, or whose type `schema` does not
// allow. If `is_resource`, the server keeps apiVersion, kind and metadata regardless of `schema`.
std::optional<std::string> FindPrunedField(const Json& value, const Json& schema, bool is_resource,
                                           bool preserves_unknown_fields = false) {
  if (!schema["type"].is_null() && !HasType(value, schema["type"])) return "";
  preserves_unknown_fields = preserves_unknown_fields || schema[kPreserveUnknownFields].AsBool();
  is_resource = is_resource || schema["x-kubernetes-embedded-resource"].AsBool();
  for (const Json& element : value.AsArray()) {
    if (auto path = FindPrunedField(element, schema["items"], /*is_resource=*/false,
                                    preserves_unknown_fields))
      return StrCat("[]", *path);
  }
  for (const auto& [name, member] : value.AsMap()) {
    if (is_resource && (name == "apiVersion" || name == "kind" || name == "metadata")) continue;
    const Json& child = schema["properties"].contains(name) ? schema["properties"][name]
                                                            : schema["additionalProperties"];
    if (!child.is_map()) {
      if (preserves_unknown_fields || child.AsBool()) continue;
      return StrCat(".", name);
    }
    if (auto path = FindPrunedField(member, child, /*is_resource=*/false))
      return StrCat(".", name, *path);
  }
  return std::nullopt;
}

absl::Status MakeTerminalError(const std::string& message) {
  return Terminal(absl::FailedPreconditionError(message));
}

// Fails if `describe_loss` returns a description for any object of `resource`.
absl::Status CheckObjectsForDataLoss(
    const Client& client, const Resource& resource,
    absl::FunctionRef<std::optional<std::string>(const Json&)> describe_loss) {
  const auto check = [&](std::string_view bytes, Encoding) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const Json object, Json::Parse(bytes));
    const std::optional<std::string> loss = describe_loss(object);
    if (!loss) return absl::OkStatus();
    const ObjectKey key{object["metadata"]["namespace"].AsString(),
                        object["metadata"]["name"].AsString()};
    return MakeTerminalError(StrCat(resource.kind, " ", key.ToString(), " would ", *loss,
                                    "; change or remove that object first"));
  };
  return RawApi(client, resource).List({}, check, [] {}).status();
}

// Whether `schema` has every field and enum value that `other` has, with the same types.
bool SchemaCovers(const Json& schema, const Json& other) {
  if (!other.is_map()) return true;
  if (!schema.is_map() || schema["type"] != other["type"] ||
      (other[kPreserveUnknownFields].AsBool() && !schema[kPreserveUnknownFields].AsBool()))
    return false;
  const auto is_allowed = [&](const Json& value) {
    return std::ranges::contains(schema["enum"].AsArray(), value);
  };
  return (!schema.contains("enum") || std::ranges::all_of(other["enum"].AsArray(), is_allowed)) &&
         SchemaCovers(schema["items"], other["items"]) &&
         SchemaCovers(schema["additionalProperties"], other["additionalProperties"]) &&
         std::ranges::all_of(other["properties"].AsMap(), [&](const auto& property) {
           return SchemaCovers(schema["properties"][property.first], property.second);
         });
}

}  // namespace

bool CrdCovers(const Json& crd, const Json& other) {
  return crd["spec"]["scope"] == other["spec"]["scope"] &&
         std::ranges::all_of(other["spec"]["versions"].AsArray(), [&](const Json& version) {
           const Json* crd_version = FindVersion(crd, version["name"]);
           return crd_version != nullptr &&
                  ((*crd_version)["served"].AsBool() || !version["served"].AsBool()) &&
                  SchemaCovers((*crd_version)["schema"]["openAPIV3Schema"],
                               version["schema"]["openAPIV3Schema"]);
         });
}

absl::Status CheckCrdChange(const Client& client, const Json& live, const Json& desired) {
  for (const Json& stored_version : live["status"]["storedVersions"].AsArray()) {
    if (FindVersion(desired, stored_version) != nullptr) continue;
    return MakeTerminalError(
        StrCat("the new CRD drops version ", stored_version.AsString(),
               ", in which objects may be stored; migrate them, and remove it from "
               "status.storedVersions"));
  }
  // Without a conversion webhook, all versions share one stored object, which the storage version's
  // schema prunes.
  const bool has_conversion_webhook = desired["spec"]["conversion"]["strategy"] == "Webhook";
  const bool has_no_served_version = GetServedResources(desired).empty();
  for (const Resource& resource : GetServedResources(live)) {
    std::vector<const Json*> schemas;
    const Json& live_schema = (*FindVersion(live, resource.version))["schema"];
    for (const Json& version : desired["spec"]["versions"].AsArray()) {
      const bool is_applicable = version["name"] == resource.version ||
                                 (version["storage"].AsBool() && !has_conversion_webhook);
      if (is_applicable && version["schema"] != live_schema)
        schemas.push_back(&version["schema"]["openAPIV3Schema"]);
    }
    if (schemas.empty() && !has_no_served_version) continue;
    TRIMTAB_RETURN_IF_ERROR(CheckObjectsForDataLoss(
        client, resource, [&](const Json& object) -> std::optional<std::string> {
          if (has_no_served_version) return "be served in no version";
          for (const Json* schema : schemas) {
            if (const auto path = FindPrunedField(object, *schema, /*is_resource=*/true))
              return StrCat("lose its field ", *path);
          }
          return std::nullopt;
        }));
  }
  return absl::OkStatus();
}

}  // namespace trimtab::package
