#include "printer.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "names.h"
#include "trimtab/api/files.h"
#include "trimtab/api/text.h"

namespace trimtab::codegen {
namespace {

Type MakeContainerType(std::string_view template_name, std::string_view table, const Type& element,
                       std::string_view extra_arguments = "") {
  const std::string cpp_name = StrCat(template_name, "<", element.cpp_name, ">");
  return {.cpp_name = cpp_name,
          .table = StrCat("trimtab::tables::", table, "<", cpp_name, ", &", element.table,
                          extra_arguments, ">")};
}

// Formats the schema description `text` as comment lines. Removes line breaks, line continuations
// and bidirectional control characters, so that `text` cannot inject code or be displayed as code.
std::string PrintComment(const std::string& text, std::string_view indent) {
  constexpr size_t kColumnLimit = 100;
  std::string sanitized_text = absl::StrReplaceAll(text, {{"\\", " "}, {"?/", "? /"}});
  std::ranges::replace_if(sanitized_text, absl::ascii_iscntrl, ' ');
  for (const char* control : {"\x80\xAA", "\x80\xAB", "\x80\xAC", "\x80\xAD", "\x80\xAE",
                              "\x81\xA6", "\x81\xA7", "\x81\xA8", "\x81\xA9"}) {
    absl::StrReplaceAll({{StrCat("\xE2", control), " "}}, &sanitized_text);
  }
  std::string lines;
  size_t column = 0;
  for (const absl::string_view word : absl::StrSplit(sanitized_text, ' ', absl::SkipEmpty())) {
    if (column == 0 || column + 1 + word.size() > kColumnLimit) {
      lines += StrCat(column == 0 ? "" : "\n", indent, "//");
      column = indent.size() + 2;
    }
    lines += StrCat(" ", word);
    column += 1 + word.size();
  }
  return lines.empty() ? lines : StrCat(lines, "\n");
}

std::vector<std::string> MakeMemberNames(const Struct& type) {
  std::set<std::string> used_names = {"unknown_fields"};
  std::vector<std::string> names;
  names.reserve(type.members.size());
  for (const Member& member : type.members) {
    names.push_back(MakeUniqueName(MakeMemberName(member.json_name), used_names));
  }
  return names;
}

std::string PrintKind(const Kind& kind) {
  const auto print_flag = [](std::string_view name, bool is_set) {
    return is_set ? StrCat(", .", name, " = true") : "";
  };
  return StrCat("  static constexpr trimtab::KindInfo kKind{\n      .group = ",
                FormatStringLiteral(kind.group), ", .version = ", FormatStringLiteral(kind.version),
                ", .kind = ", FormatStringLiteral(kind.kind),
                ",\n      .plural = ", FormatStringLiteral(kind.plural),
                print_flag("namespaced", kind.namespaced),
                print_flag("status_subresource", kind.status_subresource),
                print_flag("protobuf", kind.protobuf), "};\n");
}

std::string PrintStruct(const Struct& type) {
  std::string code = StrCat(PrintComment(type.comment, ""), "struct ", type.name, " {\n");
  const std::vector<std::string> names = MakeMemberNames(type);
  for (size_t i = 0; i < names.size(); ++i) {
    const Member& member = type.members[i];
    code += StrCat(PrintComment(member.comment, "  "), "  ", member.type.cpp_name, " ", names[i],
                   member.type.is_boxed ? " = std::nullopt;\n" : "{};\n");
  }
  std::set<std::string> constants = {"kType", "kKind"};
  for (const Member& member : type.members) {
    for (const std::string& value : member.enum_values) {
      const std::string name = StrCat("k", MakeTypeName(member.json_name),
                                      value.empty() ? "Empty" : MakeTypeName(value));
      code += StrCat("  static constexpr const char* ", MakeUniqueName(name, constants), " = ",
                     FormatStringLiteral(value), ";\n");
    }
  }
  return StrCat(code, "  trimtab::UnknownFields unknown_fields{};\n",
                "  static const trimtab::TypeInfo kType;\n", type.kind ? PrintKind(*type.kind) : "",
                "};\n\n");
}

std::string PrintTable(const Struct& type, std::string_view linkage) {
  constexpr std::array<std::string_view, 4> kPresence = {"kOmitEmpty", "kConventional", "kRequired",
                                                         "kAsRead"};
  const std::vector<std::string> names = MakeMemberNames(type);
  std::multimap<std::vector<int64_t>, std::string> rows;
  for (size_t i = 0; i < names.size(); ++i) {
    const Member& member = type.members[i];
    rows.emplace(member.numbers,
                 StrCat("    {", FormatStringLiteral(member.json_name), ", &", member.type.table,
                        ", offsetof(", type.name, ", ", names[i],
                        "), trimtab::Presence::", kPresence[static_cast<size_t>(member.presence)],
                        ", {", absl::StrJoin(member.numbers, ", "), "}},\n"));
  }
  std::string code;
  const std::string fields = rows.empty() ? "{}" : StrCat("kFieldsOf", type.name);
  if (!rows.empty()) {
    code = StrCat(linkage, "constexpr trimtab::FieldInfo ", fields, "[] = {\n");
    for (const auto& [numbers, row] : rows) code += row;
    code += "};\n";
  }
  return StrCat(code, linkage, "constinit const trimtab::TypeInfo ", type.name,
                "::kType = trimtab::tables::Struct<", type.name, ">(", fields,
                type.one_of ? ", true" : "", ");\n\n");
}

}  // namespace

Type Type::MakeScalar(std::string_view name) {
  const std::string shape = MakeTypeName(name == "float64" ? "double" : name);
  std::string cpp_name = StrCat("trimtab::", shape);
  if (name == "bool" || name == "float64") cpp_name = absl::AsciiStrToLower(shape);
  if (name == "int32" || name == "int64") cpp_name = StrCat(name, "_t");
  if (name == "string" || name == "bytes" || name == "json_text") cpp_name = "std::string";
  return {.cpp_name = cpp_name,
          .table = StrCat("trimtab::tables::kScalar<trimtab::Shape::k", shape, ">")};
}

Type Type::MakeNamed(const std::string& struct_name) {
  return {.cpp_name = struct_name, .table = StrCat(struct_name, "::kType")};
}

Type Type::MakeOptional(const Type& element) {
  return MakeContainerType("std::optional", "kOptional", element);
}

Type Type::MakeBoxed(const Type& element) {
  Type box = MakeContainerType("trimtab::Box", "kOptional", element);
  box.is_boxed = true;
  return box;
}

Type Type::MakeList(const Type& element, bool is_wrapped) {
  return MakeContainerType("std::vector", "kList", element, is_wrapped ? ", true" : "");
}

Type Type::MakeMap(const Type& element) {
  return MakeContainerType("trimtab::Map", "kMap", element);
}

std::string PrintStructs(const std::vector<Struct>& structs) {
  std::string code = "using trimtab::operator==;\nusing trimtab::operator<<;\n\n";
  for (const Struct& type : structs) code += StrCat("struct ", type.name, ";\n");
  code += '\n';
  for (const Struct& type : structs) code += PrintStruct(type);
  return code;
}

std::string PrintTables(const std::vector<Struct>& structs, bool in_header) {
  std::string code =
      "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Winvalid-offsetof\"\n\n";
  for (const Struct& type : structs) code += PrintTable(type, in_header ? "inline " : "");
  return StrCat(code, "#pragma GCC diagnostic pop\n\n");
}

std::string WrapInNamespace(std::string_view name, std::string_view code) {
  if (name.empty()) return std::string(code);
  return StrCat("namespace ", name, " {\n\n", code, "}  // namespace ", name, "\n");
}

absl::Status WriteGeneratedFile(const std::string& path, const std::vector<std::string>& includes,
                                std::string_view code) {
  std::string text = "// Code generated by trimtab. DO NOT EDIT.\n// NOLINTBEGIN\n\n";
  if (path.ends_with(".h")) text += "#pragma once\n\n";
  for (const std::string& include : includes) text += StrCat("#include \"", include, "\"\n");
  std::error_code ignored_error;  // Writing the file reports the cause.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored_error);
  return WriteFile(path, StrCat(text, "\n", code, "// NOLINTEND\n"));
}

}  // namespace trimtab::codegen
