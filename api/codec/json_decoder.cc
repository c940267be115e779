#include <limits>

#include "absl/strings/escaping.h"
#include "decode_error.h"
#include "json_text.h"
#include "list_size_limit.h"
#include "reflection.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/json_string.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;
using codec_internal::As;
using Element = simdjson::dom::element;
using ElementType = simdjson::dom::element_type;

std::string_view DescribeType(Element element) {
  switch (element.type()) {
    case ElementType::ARRAY:
      return "a list";
    case ElementType::OBJECT:
      return "a map";
    case ElementType::STRING:
      return "a string";
    case ElementType::BOOL:
      return "a boolean";
    case ElementType::NULL_VALUE:
      return "null";
    default:
      return "a number";
  }
}

// Decodes parsed JSON into the value that a TypeInfo describes. A method that returns false has set
// `error_`.
class JsonDecoder {
 public:
  absl::Status DecodeRoot(const TypeInfo& type, Element root, void* value) {
    std::string_view kind;
    if (type.kind != nullptr && root["kind"].get(kind) == simdjson::SUCCESS &&
        kind != type.kind->kind) {
      return absl::InvalidArgumentError(StrCat("expected a ", type.kind->kind, ", got a ", kind));
    }
    return Decode(type, root, value) ? absl::OkStatus() : error_.status();
  }

 private:
  template <class T>
  bool ReadValue(Element element, std::string_view expected, T& out) {
    return element.get(out) == simdjson::SUCCESS ||
           error_.Set(StrCat("expected ", expected, ", got ", DescribeType(element)));
  }

  bool ReadInt64(Element element, std::string_view expected, int64_t& out) {
    if (element.get(out) == simdjson::SUCCESS) return true;
    if (!element.is_number()) return ReadValue(element, expected, out);
    return error_.Set(StrCat("expected ", expected, ", got ",
                             codec_internal::ConvertToJson(element).Dump(),
                             ", which is not a 64-bit integer"));
  }

  bool ReadInt32(Element element, std::string_view expected, int32_t& out) {
    int64_t int64_value = 0;
    if (!ReadInt64(element, expected, int64_value)) return false;
    out = static_cast<int32_t>(int64_value);
    return out == int64_value || error_.Set(StrCat(int64_value, " does not fit a 32-bit integer"));
  }

  template <class T>
  bool ParseString(Element element, std::string_view expected, void* value) {
    std::string_view text;
    return ReadValue(element, expected, text) && error_.Assign(T::Parse(text), value);
  }

  bool Decode(const TypeInfo& type, Element element, void* value) {
    if (element.is_null()) return true;
    std::string_view text;
    switch (type.shape) {
      case Shape::kBool:
        return ReadValue(element, "a boolean", As<bool>(value));
      case Shape::kInt32:
        return ReadInt32(element, "an integer", As<int32_t>(value));
      case Shape::kInt64:
        return ReadInt64(element, "an integer", As<int64_t>(value));
      case Shape::kDouble:
        return ReadValue(element, "a number", As<double>(value));
      case Shape::kString:
        if (!ReadValue(element, "a string", text)) return false;
        As<std::string>(value) = text;
        return true;
      case Shape::kBytes:
        return ReadValue(element, "a base64 string", text) &&
               (absl::Base64Unescape(ToAbslStringView(text), &As<std::string>(value)) ||
                error_.Set("not valid base64"));
      case Shape::kQuantity:
        if (!element.is_number()) return ParseString<Quantity>(element, "a quantity", value);
        return error_.Assign(Quantity::Parse(codec_internal::ConvertToJson(element).Dump()), value);
      case Shape::kIntOrString:
        return DecodeIntOrString(element, As<IntOrString>(value));
      case Shape::kTime:
        return ParseString<Time>(element, "a time", value);
      case Shape::kMicroTime:
        return ParseString<MicroTime>(element, "a time", value);
      case Shape::kJson:
        As<Json>(value) = codec_internal::ConvertToJson(element);
        return true;
      case Shape::kJsonText:
        As<std::string>(value) = simdjson::minify(element);
        return true;
      case Shape::kOptional:
        return Decode(*type.element, element, type.add(value, {}));
      case Shape::kList:
        return DecodeList(type, element, value);
      case Shape::kMap:
        return DecodeMap(type, element, value);
      case Shape::kStruct:
        break;
    }
    return type.has_custom_encoding ? DecodeUnion(type, element, value)
                                    : DecodeStruct(type, element, value);
  }

  bool DecodeIntOrString(Element element, IntOrString& value) {
    if (element.is_string()) {
      value = std::string(element.get_string().value_unsafe());
      return true;
    }
    int32_t number = 0;
    if (!ReadInt32(element, "an integer or a string", number)) return false;
    value = number;
    return true;
  }

  bool DecodeList(const TypeInfo& type, Element element, void* value) {
    simdjson::dom::array array;
    if (!ReadValue(element, "a list", array)) return false;
    if (!list_size_limit_.AddBytes(array.size() * type.element_size, error_)) return false;
    type.reserve(value, array.size());
    size_t index = 0;
    for (const Element child : array) {
      if (!Decode(*type.element, child, type.add(value, {}))) return error_.PrependIndex(index);
      ++index;
    }
    return true;
  }

  bool DecodeMap(const TypeInfo& type, Element element, void* value) {
    simdjson::dom::object members;
    if (!ReadValue(element, "a map", members)) return false;
    for (const auto [key, child] : members) {
      if (!Decode(*type.element, child, type.add(value, key))) return error_.PrependField(key);
    }
    return true;
  }

  // Decodes a CRD union type, such as JSONSchemaPropsOrBool, which holds either a schema or a
  // boolean or list. If `element` is a schema, the boolean member is also set to true.
  bool DecodeUnion(const TypeInfo& type, Element element, void* value) {
    for (const FieldInfo& field : type.fields) {
      void* member = AddOffset(value, field.offset);
      if ((field.type->shape == Shape::kOptional) == element.is_object()) {
        return Decode(*field.type, element, member);
      }
      if (field.type->shape == Shape::kBool) As<bool>(member) = true;
    }
    return true;
  }

  bool DecodeStruct(const TypeInfo& type, Element element, void* value) {
    simdjson::dom::object members;
    if (!ReadValue(element, "a map", members)) return false;
    size_t next_index = 0;
    for (const simdjson::dom::key_value_pair member : members) {
      const FieldInfo* field = codec_internal::FindFieldWithHint(
          type.fields, next_index,
          [&](const FieldInfo& candidate) { return candidate.name == member.key; });
      if (field != nullptr) {
        void* destination = AddOffset(value, field->offset);
        if (!Decode(*field->type, member.value, destination))
          return error_.PrependField(member.key);
        // The C++ member cannot distinguish null, [] or {} from an absent field. An empty kAsRead
        // field is therefore also stored as an unknown field, so the encoder can write it as read.
        if (field->presence != Presence::kAsRead || !IsEmpty(*field->type, destination)) continue;
      }
      StoreUnknownField(type, member.key, member.value, value);
    }
    return true;
  }

  static void StoreUnknownField(const TypeInfo& type, std::string_view name, Element child,
                                void* value) {
    if (type.kind != nullptr && (name == "apiVersion" || name == "kind")) return;
    if (type.extra_fields_offset != TypeInfo::kNone) {
      As<Json>(AddOffset(value, type.extra_fields_offset)).Mutable(name) =
          codec_internal::ConvertToJson(child);
    } else if (type.unknown_fields_offset != TypeInfo::kNone) {
      std::string member;
      internal::AppendQuoted(name, member);
      member += ':';
      codec_internal::AppendJson(codec_internal::ConvertToJson(child), member);
      member += ',';
      As<UnknownFields>(AddOffset(value, type.unknown_fields_offset))
          .Append(Encoding::kJson, member);
    }
  }

  codec_internal::DecodeError error_;
  codec_internal::ListSizeLimit list_size_limit_;
};

}  // namespace

absl::Status DecodeJson(const TypeInfo& type, std::string_view text, void* value) {
  return codec_internal::VisitParsedJson(
      text, [&](Element root) { return JsonDecoder().DecodeRoot(type, root, value); });
}

}  // namespace trimtab
