#include <set>

#include "absl/strings/str_replace.h"
#include "printer.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/codegen/generate.h"

namespace trimtab::codegen {
namespace {

// Returns "apps::v1" for "apps_v1".
std::string GetCppNamespace(const std::string& package) {
  return absl::StrReplaceAll(package, {{"_", "::"}});
}

std::string GetHeaderPath(const std::string& package) {
  return StrCat("trimtab/api/", package, ".h");
}

// One API group version, with its structs in dependency order.
class Package {
 public:
  Package(std::string name, const Json& schema) : name_(std::move(name)), schemas_(schema) {
    for (const auto& [type_name, type] : schema.AsMap()) AddStruct(type_name);
  }

  const std::vector<Struct>& structs() const { return structs_; }

  absl::Status WriteFiles(const std::string& output_directory) const {
    const std::string cpp_namespace = StrCat("trimtab::", GetCppNamespace(name_));
    std::string definitions = PrintStructs(structs_);
    std::string tables = PrintTables(structs_, /*in_header=*/false);
    for (const auto& [base_name, type] : split_structs_) {
      definitions += StrCat(
          "// ", base_name, " with the encoding of this Kubernetes type.\nstruct ", type.name,
          " : ", base_name, " {\n  static const trimtab::TypeInfo kType;\n};\n\n");
      tables += PrintTables({type}, /*in_header=*/false);
    }
    TRIMTAB_RETURN_IF_ERROR(WriteGeneratedFile(
        StrCat(output_directory, "/include/", GetHeaderPath(name_)),
        {includes_.begin(), includes_.end()}, WrapInNamespace(cpp_namespace, definitions)));
    return WriteGeneratedFile(StrCat(output_directory, "/", name_, ".cc"),
                              {GetHeaderPath(name_), "trimtab/api/tables.h"},
                              WrapInNamespace(cpp_namespace, tables));
  }

 private:
  // Returns the C++ type for the schema dump's type `reference`. Also defines a referenced struct
  // of this package first, unless `in_box` is true: a Box needs only a forward declaration.
  Type ResolveType(const Json& reference, bool in_box = false) {
    const std::string& shape = reference["shape"].AsString();
    if (shape == "box") return Type::MakeBoxed(ResolveType(reference["element"], /*in_box=*/true));
    if (shape == "optional") return Type::MakeOptional(ResolveType(reference["element"]));
    if (shape == "list" && reference["element"]["shape"] == "bool") return MakeBoolListType();
    if (shape == "list") return Type::MakeList(ResolveType(reference["element"]));
    if (shape == "map") return Type::MakeMap(ResolveType(reference["element"]));
    if (shape == "wrapped_strings")
      return Type::MakeList(Type::MakeScalar("string"), /*is_wrapped=*/true);
    if (shape != "struct") return Type::MakeScalar(shape);
    const std::string& package = reference["package"].AsString();
    const std::string& name = reference["name"].AsString();
    if (package != name_) {
      includes_.insert(GetHeaderPath(package));
      return Type::MakeNamed(StrCat(GetCppNamespace(package), "::", name));
    }
    Type type = Type::MakeNamed(name);
    if (const Json& base = schemas_[name]["base"]; !base.is_null()) type.cpp_name = base.AsString();
    if (!in_box) AddStruct(type.cpp_name);
    return type;
  }

  // Returns the type of a list of booleans. It is not std::vector<bool>, because the codecs need
  // the address of each element.
  Type MakeBoolListType() {
    includes_.insert("absl/container/inlined_vector.h");
    const Type type = Type::MakeList(Type::MakeScalar("bool"));
    const std::string cpp = "absl::InlinedVector<bool, 8>";
    return {.cpp_name = cpp, .table = absl::StrReplaceAll(type.table, {{type.cpp_name, cpp}})};
  }

  // Like ResolveType, but wraps a recursive member in a Box. A member is recursive if its struct is
  // still being defined, and C++ doesn't allow a member of incomplete type.
  Type ResolveMemberType(const Json& reference) {
    const bool is_recursive =
        reference["package"] == name_ && incomplete_structs_.contains(reference["name"].AsString());
    const Type type = ResolveType(reference);
    return is_recursive ? Type::MakeBoxed(type) : type;
  }

  void AddStruct(const std::string& name) {
    if (!visited_.insert(name).second) return;
    incomplete_structs_.insert(name);
    const Json& schema = schemas_[name];
    Struct type{.name = name, .one_of = name.starts_with("JSONSchemaPropsOr")};
    bool has_status = false;
    for (const Json& field : schema["fields"].AsArray()) {
      Member member{
          .json_name = field["name"].AsString(),
          .type = ResolveMemberType(field["type"]),
          .presence = field["omitEmpty"].AsBool() ? Presence::kOmitEmpty : Presence::kConventional};
      for (const Json& number : field["numbers"].AsArray())
        member.numbers.push_back(number.AsInt());
      has_status = has_status || member.json_name == "status";
      type.members.push_back(std::move(member));
    }
    incomplete_structs_.erase(name);
    if (const Json& kind = schema["kind"]; !kind.is_null()) {
      type.kind = {.group = kind["group"].AsString(),
                   .version = kind["version"].AsString(),
                   .kind = name,
                   .plural = kind["plural"].AsString(),
                   .namespaced = kind["namespaced"].AsBool(),
                   .status_subresource = has_status && !name.ends_with("Review"),
                   .protobuf = true};
    }
    if (const Json& base = schema["base"]; !base.is_null()) {
      split_structs_.emplace_back(base.AsString(), std::move(type));
    } else {
      structs_.push_back(std::move(type));
    }
  }

  std::string name_;
  const Json& schemas_;
  std::set<std::string> visited_;
  std::set<std::string> incomplete_structs_;  // The structs whose AddStruct call has not returned.
  std::set<std::string> includes_ = {"trimtab/api/model.h"};
  std::vector<Struct> structs_;
  // Structs that Kubernetes has split off from another, each with the name of that base struct. The
  // base struct has the members of both Kubernetes types, and fields of either type are declared as
  // the base struct, so that the split changes no user's code.
  std::vector<std::pair<std::string, Struct>> split_structs_;
};

}  // namespace

absl::Status GenerateBuiltins(const std::string& dump_file, const std::string& output_directory) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(dump_file));
  TRIMTAB_ASSIGN_OR_RETURN(const Json dump, Json::Parse(text));
  std::vector<std::string> headers = {"trimtab/api/registry.h"};
  std::set<std::string> groups;
  std::string kinds;
  for (const auto& [name, schema] : dump["packages"].AsMap()) {
    const Package package(name, schema);
    TRIMTAB_RETURN_IF_ERROR(package.WriteFiles(output_directory));
    headers.push_back(GetHeaderPath(name));
    groups.insert(name.substr(0, name.find('_')));
    for (const Struct& type : package.structs()) {
      if (type.kind)
        kinds += StrCat("      &", GetCppNamespace(name), "::", type.name, "::kType,\n");
    }
  }
  std::string aliases;
  for (const std::string& group : groups) {
    aliases += StrCat("namespace trimtab::", group, " {}\nnamespace ", group, " = trimtab::", group,
                      ";\n");
  }
  TRIMTAB_RETURN_IF_ERROR(WriteGeneratedFile(
      StrCat(output_directory, "/include/trimtab/api/group_aliases.h"), {}, aliases));
  TRIMTAB_RETURN_IF_ERROR(WriteGeneratedFile(
      StrCat(output_directory, "/include/trimtab/api/builtin_version.h"), {},
      WrapInNamespace("trimtab", StrCat("// The built-in types are those of Kubernetes 1.N.\n",
                                        "inline constexpr int kBuiltinTypesMinorVersion = ",
                                        dump["minorVersion"].AsInt(), ";\n\n"))));
  return WriteGeneratedFile(
      StrCat(output_directory, "/builtin_kinds.cc"), headers,
      WrapInNamespace("trimtab", StrCat("std::span<const TypeInfo* const> BuiltinKinds() {\n",
                                        "  static constexpr const TypeInfo* kKinds[] = {\n", kinds,
                                        "  };\n  return kKinds;\n}\n\n")));
}

}  // namespace trimtab::codegen
