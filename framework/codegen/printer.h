// The intermediate representation of generated structs, and the functions that print it as C++.

#ifndef TRIMTAB_CODEGEN_PRINTER_H_
#define TRIMTAB_CODEGEN_PRINTER_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "trimtab/api/model.h"

namespace trimtab::codegen {

// The C++ type of a generated member.
struct Type {
  // `name` is a scalar type name from api/schemadump, such as "int32" or "micro_time".
  static Type MakeScalar(std::string_view name);
  static Type MakeNamed(const std::string& struct_name);
  static Type MakeOptional(const Type& element);
  static Type MakeBoxed(const Type& element);
  // If `is_wrapped`, protobuf wraps the list in a message.
  static Type MakeList(const Type& element, bool is_wrapped = false);
  static Type MakeMap(const Type& element);

  std::string cpp_name{};
  std::string table{};  // A C++ expression for the type's TypeInfo.
  bool is_boxed = false;
};

// A member of a generated struct.
struct Member {
  std::string json_name{};
  Type type{};
  Presence presence = Presence::kOmitEmpty;
  std::vector<int64_t> numbers{};  // The protobuf field numbers; see FieldInfo::numbers.
  std::string comment{};
  std::vector<std::string> enum_values{};
};

// The values of a generated KindInfo.
struct Kind {
  std::string group{};
  std::string version{};
  std::string kind{};
  std::string plural{};
  bool namespaced = false;
  bool status_subresource = false;
  bool protobuf = false;
};

// A generated struct. `kind` is set only for a top-level API type.
struct Struct {
  std::string name{};
  std::string comment{};
  std::vector<Member> members{};
  std::optional<Kind> kind{};
  bool one_of = false;  // Whether JSON encodes the struct as one of its members.
};

// Returns the struct definitions. In `structs`, each struct must follow those that it contains,
// except through a Box.
std::string PrintStructs(const std::vector<Struct>& structs);

// Returns the TypeInfo definitions of `structs`, as inline variables if `in_header`.
std::string PrintTables(const std::vector<Struct>& structs, bool in_header);

std::string WrapInNamespace(std::string_view name, std::string_view code);

// Writes `code` to `path` with a generated-code banner, `includes`, and `#pragma once` for a
// header. Creates the parent directory.
absl::Status WriteGeneratedFile(const std::string& path, const std::vector<std::string>& includes,
                                std::string_view code);

}  // namespace trimtab::codegen

#endif  // TRIMTAB_CODEGEN_PRINTER_H_
