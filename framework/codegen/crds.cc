#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "integer_ranges.h"
#include "names.h"
#include "printer.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"
#include "trimtab/codegen/generate.h"

namespace trimtab::codegen {
namespace {

bool IsRequired(const Json& schema, const std::string& property) {
  const Json::Array& required = schema["required"].AsArray();
  return std::ranges::find(required, Json(property)) != required.end();
}

// Returns whether `schema` has the properties of meta::v1::Condition.
bool IsConditionSchema(const Json& schema) {
  const Json& properties = schema["properties"];
  const size_t expected_count = properties.contains("observedGeneration") ? 6 : 5;
  return properties.AsMap().size() == expected_count &&
         std::ranges::all_of(
             std::array{"type", "status", "reason", "message", "lastTransitionTime"},
             [&](const char* name) { return properties[name]["type"] == "string"; });
}

// The structs of one version of one CRD.
class CrdVersion {
 public:
  CrdVersion(const Json& crd_spec, const Json& version)
      : schemas_beyond_int32_(FindSchemasBeyondInt32(version["schema"]["openAPIV3Schema"])) {
    const std::string& kind = crd_spec["names"]["kind"].AsString();
    Struct root =
        BuildStruct(version["schema"]["openAPIV3Schema"], MakeTypeName(kind), /*is_root=*/true);
    root.kind = {.group = crd_spec["group"].AsString(),
                 .version = version["name"].AsString(),
                 .kind = kind,
                 .plural = crd_spec["names"]["plural"].AsString(),
                 .namespaced = crd_spec["scope"] == "Namespaced",
                 .status_subresource = version["subresources"].contains("status")};
    structs_.push_back(std::move(root));
  }

  const std::vector<Struct>& structs() const { return structs_; }

 private:
  Type ResolveScalarType(const Json& schema) {
    const bool fits_int32 = !schemas_beyond_int32_.contains(&schema);
    if (schema["x-kubernetes-int-or-string"].AsBool()) {
      // controller-gen marks a Quantity with this pattern.
      const bool is_quantity = schema["pattern"].AsString().find("[KMGTPE]i") != std::string::npos;
      if (is_quantity) return Type::MakeScalar("quantity");
      return Type::MakeScalar(fits_int32 ? "int_or_string" : "json");
    }
    const Json& type = schema["type"];
    if (type == "boolean") return Type::MakeScalar("bool");
    if (type == "number") return Type::MakeScalar("float64");
    if (type == "integer") {
      return Type::MakeScalar(schema["format"] == "int32" && fits_int32 ? "int32" : "int64");
    }
    if (type == "string") return Type::MakeScalar(schema["format"] == "byte" ? "bytes" : "string");
    return Type::MakeScalar("json");
  }

  static bool IsStruct(const Json& schema) { return !schema["properties"].AsMap().empty(); }
  static bool IsContainer(const Json& schema) {
    return schema["type"] == "array" || schema["additionalProperties"].is_map();
  }

  Type ResolveType(const Json& schema, const std::string& name) {
    if (IsConditionSchema(schema)) return Type::MakeNamed("trimtab::meta::v1::Condition");
    if (IsStruct(schema)) {
      structs_.push_back(BuildStruct(schema, name, /*is_root=*/false));
      return Type::MakeNamed(structs_.back().name);
    }
    if (!IsContainer(schema)) return ResolveScalarType(schema);
    const bool is_list = schema["type"] == "array";
    const Json& element = schema[is_list ? "items" : "additionalProperties"];
    // Elements are untyped Json if they are nullable, since only Json can represent null, or if
    // they are booleans in a list, since the codecs cannot address the elements of
    // std::vector<bool>.
    const bool is_untyped =
        element["nullable"].AsBool() || (is_list && element["type"] == "boolean");
    const Type type = is_untyped ? Type::MakeScalar("json") : ResolveType(element, name);
    return is_list ? Type::MakeList(type) : Type::MakeMap(type);
  }

  Member BuildMember(const std::string& name, const Json& schema, const std::string& struct_name,
                     bool is_required) {
    Member member{.json_name = name,
                  .type = ResolveType(schema, StrCat(struct_name, MakeTypeName(name))),
                  .presence = is_required ? Presence::kRequired : Presence::kOmitEmpty,
                  .comment = schema["description"].AsString()};
    for (const Json& value :
         (schema["type"] == "array" ? schema["items"] : schema)["enum"].AsArray()) {
      if (value.is_string()) member.enum_values.push_back(value.AsString());
    }
    if (is_required && !schema["nullable"].AsBool()) return member;
    if (schema["nullable"].AsBool() || IsContainer(schema)) member.presence = Presence::kAsRead;
    // A list or map needs std::optional only if the schema has a default, because the server
    // applies the default to an absent value but not to an empty one.
    const bool is_absent_same_as_empty = IsContainer(schema) && !schema.contains("default");
    if (IsStruct(schema)) {
      member.type = Type::MakeBoxed(member.type);
    } else if (!is_absent_same_as_empty && member.type.cpp_name != "trimtab::Json") {
      member.type = Type::MakeOptional(member.type);
    }
    return member;
  }

  Struct BuildStruct(const Json& schema, const std::string& name, bool is_root) {
    Struct type{.name = MakeUniqueName(name, used_names_),
                .comment = schema["description"].AsString()};
    if (is_root) {
      type.members.push_back(
          {.json_name = "metadata", .type = Type::MakeNamed("trimtab::meta::v1::ObjectMeta")});
    }
    for (const auto& [property, child] : schema["properties"].AsMap()) {
      if (is_root && (property == "apiVersion" || property == "kind" || property == "metadata")) {
        continue;
      }
      // spec and status are not boxed, so they can always be read and written directly.
      const bool is_spec_or_status =
          is_root && IsStruct(child) && (property == "spec" || property == "status");
      type.members.push_back(BuildMember(property, child, type.name,
                                         is_spec_or_status || IsRequired(schema, property)));
      if (is_spec_or_status && property == "status")
        type.members.back().presence = Presence::kOmitEmpty;
    }
    return type;
  }

  const std::set<const Json*> schemas_beyond_int32_;
  std::set<std::string> used_names_;
  std::vector<Struct> structs_;
};

absl::Status ValidateCrd(const Json& crd) {
  if (crd["apiVersion"] != "apiextensions.k8s.io/v1") {
    return absl::InvalidArgumentError("the CRD's apiVersion must be apiextensions.k8s.io/v1");
  }
  const Json& spec = crd["spec"];
  const std::string& kind = spec["names"]["kind"].AsString();
  if (!absl::ascii_isalpha(kind[0]) || spec["names"]["plural"].AsString().empty() ||
      spec["group"].AsString().empty() || spec["versions"].AsArray().empty()) {
    return absl::InvalidArgumentError(
        "a CRD must set spec.group, spec.names.kind, spec.names.plural and spec.versions");
  }
  if (spec["scope"] != "Namespaced" && spec["scope"] != "Cluster") {
    return absl::InvalidArgumentError(
        StrCat("spec.scope must be Namespaced or Cluster, got ", spec["scope"].Dump()));
  }
  for (const Json& version : spec["versions"].AsArray()) {
    if (!version["schema"]["openAPIV3Schema"].is_map()) {
      return absl::InvalidArgumentError(StrCat("version ", version["name"].AsString(), " of ", kind,
                                               " has no schema.openAPIV3Schema"));
    }
  }
  return absl::OkStatus();
}

// Returns the C++ code for a CRD's `spec`. If the CRD has multiple versions, each gets a namespace,
// and using-declarations export the storage version's types.
std::string PrintCrd(const Json& spec) {
  const Json::Array& versions = spec["versions"].AsArray();
  std::string code;
  for (const Json& definition : versions) {
    const CrdVersion version(spec, definition);
    const std::string scope =
        versions.size() > 1 ? MakeMemberName(definition["name"].AsString()) : "";
    code += WrapInNamespace(scope, StrCat(PrintStructs(version.structs()),
                                          PrintTables(version.structs(), /*in_header=*/true)));
    if (scope.empty() || !definition["storage"].AsBool()) continue;
    for (const Struct& type : version.structs())
      code += StrCat("using ", scope, "::", type.name, ";\n");
  }
  return code;
}

}  // namespace

absl::Status CheckCppNamespace(const std::string& cpp_namespace) {
  if (cpp_namespace.empty() || IsNamespaceName(cpp_namespace)) return absl::OkStatus();
  return absl::InvalidArgumentError(StrCat(
      "\"", cpp_namespace, "\" is not a valid C++ namespace; expected a name such as acme::v1"));
}

absl::StatusOr<std::vector<std::string>> GenerateFromCrds(const std::string& crd_file,
                                                          const std::string& output_directory,
                                                          const std::string& cpp_namespace) {
  TRIMTAB_RETURN_IF_ERROR(CheckCppNamespace(cpp_namespace));
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(crd_file));
  const absl::StatusOr<std::vector<YamlDocument>> documents = ParseYamlDocuments(text);
  if (!documents.ok()) return Annotate(documents.status(), crd_file);
  std::vector<std::string> paths;
  for (const auto& [crd, line] : FlattenLists(*documents)) {
    if (crd["kind"] != "CustomResourceDefinition") continue;
    TRIMTAB_RETURN_IF_ERROR(Annotate(ValidateCrd(crd), StrCat(crd_file, ": line ", line)));
    const std::string name = MakeTypeName(crd["spec"]["names"]["kind"].AsString());
    const std::string path = StrCat(output_directory, "/", absl::AsciiStrToLower(name), ".h");
    if (std::ranges::find(paths, path) != paths.end()) {
      return absl::InvalidArgumentError(StrCat(crd_file, ": line ", line,
                                               ": duplicate CRD for kind ", name,
                                               "; put each in a separate file"));
    }
    TRIMTAB_RETURN_IF_ERROR(
        WriteGeneratedFile(path, {"trimtab/api/meta_v1.h", "trimtab/api/tables.h"},
                           WrapInNamespace(cpp_namespace, PrintCrd(crd["spec"]))));
    paths.push_back(path);
  }
  if (paths.empty()) {
    return absl::InvalidArgumentError(StrCat(crd_file, " holds no CustomResourceDefinition"));
  }
  return paths;
}

}  // namespace trimtab::codegen
