#include "absl/strings/escaping.h"
#include "json_text.h"
#include "reflection.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/json_string.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;
using codec_internal::As;
using internal::AppendQuoted;

// Encodes the value that a TypeInfo describes. It appends a comma after each element and member.
// AppendClosingBracket removes the last comma.
class JsonEncoder {
 public:
  explicit JsonEncoder(JsonStyle style) : style_(style) {}

  std::string EncodeRoot(const TypeInfo& type, const void* value) && {
    if (type.kind == nullptr) {
      Encode(type, value);
    } else {
      out_ = StrCat(R"({"apiVersion":")", FormatApiVersion(type.kind->group, type.kind->version),
                    R"(","kind":")", type.kind->kind, "\",");
      EncodeMembers(type, value);
    }
    return std::move(out_);
  }

 private:
  void AppendClosingBracket(char bracket) {
    if (out_.back() == ',') out_.pop_back();
    out_ += bracket;
  }

  void AppendMemberName(std::string_view name) {
    AppendQuoted(name, out_);
    out_ += ':';
  }

  void EncodeTime(const std::string& text) {
    if (text.empty()) {
      out_ += "null";
    } else {
      AppendQuoted(text, out_);
    }
  }

  void Encode(const TypeInfo& type, const void* value) {
    switch (type.shape) {
      case Shape::kBool:
        out_ += As<bool>(value) ? "true" : "false";
        return;
      case Shape::kInt32:
        return absl::StrAppend(&out_, As<int32_t>(value));
      case Shape::kInt64:
        return absl::StrAppend(&out_, As<int64_t>(value));
      case Shape::kDouble:
        return codec_internal::AppendDouble(As<double>(value), out_);
      case Shape::kString:
        return AppendQuoted(As<std::string>(value), out_);
      case Shape::kBytes:
        return absl::StrAppend(&out_, "\"", absl::Base64Escape(As<std::string>(value)), "\"");
      case Shape::kQuantity:
        return AppendQuoted(IsEmpty(type, value) ? "0" : As<Quantity>(value).text(), out_);
      case Shape::kIntOrString: {
        const auto& int_or_string = As<IntOrString>(value);
        return int_or_string.is_string() ? AppendQuoted(int_or_string.text(), out_)
                                         : absl::StrAppend(&out_, int_or_string.number());
      }
      case Shape::kTime:
        return EncodeTime(As<Time>(value).ToString());
      case Shape::kMicroTime:
        return EncodeTime(As<MicroTime>(value).ToString());
      case Shape::kJson:
        return codec_internal::AppendJson(As<Json>(value), out_);
      case Shape::kJsonText:
        return codec_internal::AppendJson(Json::Parse(As<std::string>(value)).value_or(Json()),
                                          out_);
      case Shape::kOptional:
        if (type.size(value) != 0) return Encode(*type.element, type.data(value));
        out_ += "null";
        return;
      case Shape::kList:
      case Shape::kMap:
        return EncodeElements(type, value);
      case Shape::kStruct:
        break;
    }
    if (type.has_custom_encoding) return EncodeUnion(type, value);
    out_ += '{';
    EncodeMembers(type, value);
  }

  void EncodeElements(const TypeInfo& type, const void* value) {
    const bool is_map = type.shape == Shape::kMap;
    out_ += is_map ? '{' : '[';
    codec_internal::ForEachElement(type, value, [&](std::string_view key, const void* element) {
      if (is_map) AppendMemberName(key);
      Encode(*type.element, element);
      out_ += ',';
    });
    AppendClosingBracket(is_map ? '}' : ']');
  }

  // Encodes the union's schema if it is set, otherwise its boolean or list.
  void EncodeUnion(const TypeInfo& type, const void* value) {
    const bool is_schema_first = type.fields[0].type->shape == Shape::kOptional;
    const FieldInfo& schema = type.fields[is_schema_first ? 0 : 1];
    const FieldInfo& alternative = type.fields[is_schema_first ? 1 : 0];
    const FieldInfo& selected_field =
        IsEmpty(*schema.type, AddOffset(value, schema.offset)) ? alternative : schema;
    Encode(*selected_field.type, AddOffset(value, selected_field.offset));
  }

  bool IsWrittenWhenEmpty(const FieldInfo& field) const {
    if (field.presence == Presence::kOmitEmpty || field.presence == Presence::kAsRead) return false;
    switch (field.type->shape) {
      case Shape::kOptional:
      case Shape::kTime:
      case Shape::kMicroTime:
      case Shape::kJson:
        return false;
      case Shape::kStruct:
        return true;
      default:
        return field.presence == Presence::kRequired || !style_.for_apply;
    }
  }

  void EncodeMembers(const TypeInfo& type, const void* value) {
    for (const FieldInfo& field : type.fields) {
      const void* member = AddOffset(value, field.offset);
      if (!IsWrittenWhenEmpty(field) && IsEmpty(*field.type, member)) continue;
      AppendMemberName(field.name);
      Encode(*field.type, member);
      out_ += ',';
    }
    if (type.extra_fields_offset != TypeInfo::kNone) {
      for (const auto& [name, member] :
           As<Json>(AddOffset(value, type.extra_fields_offset)).AsMap()) {
        AppendMemberName(name);
        codec_internal::AppendJson(member, out_);
        out_ += ',';
      }
    }
    const UnknownFields* unknown_fields = codec_internal::GetUnknownFields(type, value);
    if (unknown_fields != nullptr)
      EncodeUnknownMembers(type, value, unknown_fields->bytes(Encoding::kJson));
    AppendClosingBracket('}');
  }

  // Appends `members`, the JSON text in the struct's UnknownFields. That text also holds declared
  // Presence::kAsRead fields that were decoded as null or empty. Such a field is skipped if it now
  // has a value, because EncodeMembers has already written it.
  void EncodeUnknownMembers(const TypeInfo& type, const void* value, std::string_view members) {
    if (members.empty()) return;
    const Json unknown_members =
        Json::Parse(StrCat("{", members.substr(0, members.size() - 1), "}")).value_or(Json());
    for (const auto& [name, member] : unknown_members.AsMap()) {
      const FieldInfo* field = type.FindField(name);
      if (field != nullptr && !IsEmpty(*field->type, AddOffset(value, field->offset))) continue;
      AppendMemberName(name);
      codec_internal::AppendJson(member, out_);
      out_ += ',';
    }
  }

  JsonStyle style_;
  std::string out_;
};

}  // namespace

std::string EncodeJson(const TypeInfo& type, const void* value, JsonStyle style) {
  return JsonEncoder(style).EncodeRoot(type, value);
}

absl::StatusOr<std::string> EncodeApplyJson(const TypeInfo& type, const void* value,
                                            std::string_view subresource) {
  TRIMTAB_RETURN_IF_ERROR(CheckJsonWriteIsLossless(type, value, subresource));
  return EncodeJson(type, value, {.for_apply = true});
}

}  // namespace trimtab
