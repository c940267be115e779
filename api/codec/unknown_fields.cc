// Finds the unknown fields that a change of encoding would drop.

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "reflection.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;

// Returns the name of one of a struct's unknown fields, or nullopt to continue the search.
using UnknownFieldMatcher = absl::FunctionRef<std::optional<std::string>(
    const TypeInfo& type, const UnknownFields& unknown_fields)>;
// Whether to search `field` of the struct `type`.
using FieldFilter = absl::FunctionRef<bool(const TypeInfo& type, const FieldInfo& field)>;

// Returns the path of the first match, which starts with "." or "[".
std::optional<std::string> FindUnknownPath(const TypeInfo& type, const void* value,
                                           UnknownFieldMatcher match, FieldFilter filter) {
  std::optional<std::string> path;
  if (type.shape == Shape::kStruct) {
    const UnknownFields* unknown_fields = codec_internal::GetUnknownFields(type, value);
    if (unknown_fields != nullptr && !unknown_fields->empty()) path = match(type, *unknown_fields);
    if (path) return StrCat(".", *path);
    for (const FieldInfo& field : type.fields) {
      const bool is_scalar = field.type->shape != Shape::kStruct && field.type->element == nullptr;
      if (is_scalar || !filter(type, field)) continue;
      path = FindUnknownPath(*field.type, AddOffset(value, field.offset), match, filter);
      if (path) return StrCat(".", field.name, *path);
    }
  } else if (type.element != nullptr) {
    size_t index = 0;
    codec_internal::ForEachElement(type, value, [&](std::string_view key, const void* element) {
      if (path) return;
      path = FindUnknownPath(*type.element, element, match, filter);
      if (path && type.shape == Shape::kList) path = StrCat("[", index, "]", *path);
      if (path && type.shape == Shape::kMap) path = StrCat(".", key, *path);
      ++index;
    });
  }
  return path;
}

// Consumes the current field of `reader`, and returns whether it is zero, empty, or a message of
// such fields. Such a field carries no information: Go encodes every non-pointer field even if it
// is unset.
bool ConsumeZeroField(protozero::pbf_reader& reader, int depth) {
  switch (reader.wire_type()) {
    case protozero::pbf_wire_type::varint:
      return reader.get_uint64() == 0;
    case protozero::pbf_wire_type::fixed64:
      return reader.get_fixed64() == 0;
    case protozero::pbf_wire_type::fixed32:
      return reader.get_fixed32() == 0;
    default:
      break;
  }
  protozero::pbf_reader message = reader.get_message();
  try {
    while (message.next()) {
      if (depth >= kMaxNesting || !ConsumeZeroField(message, depth + 1)) return false;
    }
    return true;
  } catch (const protozero::exception&) {
    return false;  // The field is not a message, so it is a non-empty string.
  }
}

// Returns "#NUMBER" for the first nonzero field of `message`. Protobuf nests the fields of an
// inlined struct: `level` is the number of enclosing messages, and `fields` are the known fields of
// `message`.
std::optional<std::string> FindNonzeroField(std::span<const FieldInfo> fields, size_t level,
                                            protozero::pbf_reader message) {
  while (message.next()) {
    const uint32_t number = message.tag();
    const auto inlined_field = std::ranges::find_if(fields, [&](const FieldInfo& field) {
      return field.numbers[level] == number && field.numbers[level + 1] != 0;
    });
    if (inlined_field != fields.end()) {
      const auto nested_fields =
          codec_internal::GetNestedMessageFields({inlined_field, fields.end()}, level);
      if (auto name = FindNonzeroField(nested_fields, level + 1, message.get_message()))
        return name;
    } else if (!ConsumeZeroField(message, 0)) {
      return StrCat("#", number);
    }
  }
  return std::nullopt;
}

// Fails if `value` has a nonzero unknown protobuf field. Searches only the top-level fields whose
// name satisfies `is_relevant`.
absl::Status CheckNoProtobufFieldIsDropped(const TypeInfo& root, const void* value,
                                           absl::FunctionRef<bool(std::string_view)> is_relevant) {
  const std::optional<std::string> path = FindUnknownPath(
      root, value,
      [](const TypeInfo& type, const UnknownFields& unknown_fields) {
        const std::string_view bytes = unknown_fields.bytes(Encoding::kProtobuf);
        return FindNonzeroField(type.fields, 0, {bytes.data(), bytes.size()});
      },
      [&](const TypeInfo& type, const FieldInfo& field) {
        return field.name != "managedFields" && (&type != &root || is_relevant(field.name));
      });
  if (!path) return absl::OkStatus();
  return absl::InvalidArgumentError(StrCat(
      path->substr(1),
      ": this unknown protobuf field is newer than Trimtab's types and has no JSON name, so it "
      "would be dropped; upgrade Trimtab, read the source object in JSON (as an Object, or with "
      "Resource::protobuf set to false), or clear that struct's unknown_fields to omit it"));
}

}  // namespace

std::optional<std::string> FindUnknownField(const TypeInfo& type, const void* value,
                                            Encoding encoding) {
  const auto match = [&](const TypeInfo&,
                         const UnknownFields& unknown_fields) -> std::optional<std::string> {
    const std::string_view bytes = unknown_fields.bytes(encoding);
    if (bytes.empty()) return std::nullopt;
    if (encoding == Encoding::kJson) return std::string(bytes.substr(1, bytes.find("\":") - 1));
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    return StrCat("#", reader.next() ? reader.tag() : 0);
  };
  const std::optional<std::string> path =
      FindUnknownPath(type, value, match, [](const TypeInfo&, const FieldInfo&) { return true; });
  return path ? std::optional(path->substr(1)) : std::nullopt;
}

absl::Status CheckJsonIsLossless(const TypeInfo& type, const void* value) {
  return CheckNoProtobufFieldIsDropped(type, value, [](std::string_view) { return true; });
}

absl::Status CheckJsonWriteIsLossless(const TypeInfo& type, const void* value,
                                      std::string_view subresource) {
  const bool has_status_subresource = type.kind != nullptr && type.kind->status_subresource;
  return CheckNoProtobufFieldIsDropped(type, value, [&](std::string_view name) {
    if (subresource == "status") return name == "status" || name == "metadata";
    return name != "status" || !has_status_subresource;
  });
}

}  // namespace trimtab
