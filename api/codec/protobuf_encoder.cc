#include <protozero/pbf_writer.hpp>

#include "reflection.h"
#include "trimtab/api/codec.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;
using codec_internal::As;

// Encodes the value that a TypeInfo describes. protozero's nested writer omits an empty message,
// but Kubernetes distinguishes empty from absent. WriteMessage therefore writes the body and then
// inserts its length.
class ProtobufEncoder {
 public:
  std::string EncodeRoot(const TypeInfo& type, const void* value) && {
    EncodeStruct(type, value);
    return std::move(out_);
  }

 private:
  protozero::pbf_writer MakeWriter() { return protozero::pbf_writer(out_); }

  void WriteString(uint32_t number, std::string_view text) {
    MakeWriter().add_bytes(number, text.data(), text.size());
  }

  template <class BodyWriter>
  void WriteMessage(uint32_t number, BodyWriter write_body) {
    protozero::add_varint_to_buffer(
        &out_, protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited));
    const size_t start = out_.size();
    write_body();
    std::string length;
    protozero::add_varint_to_buffer(&length, out_.size() - start);
    out_.insert(start, length);
  }

  void EncodeTime(uint32_t number, absl::Time time) {
    WriteMessage(number, [&] {
      if (time == absl::InfinitePast()) return;
      const int64_t seconds = absl::ToUnixSeconds(time);
      MakeWriter().add_int64(codec_internal::kTimeSeconds, seconds);
      MakeWriter().add_int64(codec_internal::kTimeNanos,
                             absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(seconds)));
    });
  }

  void EncodeElements(const TypeInfo& type, uint32_t number, const void* value) {
    codec_internal::ForEachElement(type, value, [&](std::string_view key, const void* element) {
      if (type.shape != Shape::kMap) return Encode(*type.element, number, element);
      WriteMessage(number, [&] {
        WriteString(codec_internal::kMapEntryKey, key);
        Encode(*type.element, codec_internal::kMapEntryValue, element);
      });
    });
  }

  void Encode(const TypeInfo& type, uint32_t number, const void* value) {
    switch (type.shape) {
      case Shape::kBool:
        return MakeWriter().add_bool(number, As<bool>(value));
      case Shape::kInt32:
        return MakeWriter().add_int32(number, As<int32_t>(value));
      case Shape::kInt64:
        return MakeWriter().add_int64(number, As<int64_t>(value));
      case Shape::kDouble:
        return MakeWriter().add_double(number, As<double>(value));
      case Shape::kString:
      case Shape::kBytes:
        return WriteString(number, As<std::string>(value));
      case Shape::kQuantity:
        return WriteMessage(number, [&] {
          WriteString(codec_internal::kWrappedValue,
                      IsEmpty(type, value) ? "0" : As<Quantity>(value).text());
        });
      case Shape::kIntOrString:
        return WriteMessage(number, [&] {
          const auto& int_or_string = As<IntOrString>(value);
          MakeWriter().add_bool(codec_internal::kIntOrStringType, int_or_string.is_string());
          MakeWriter().add_int32(codec_internal::kIntOrStringNumber, int_or_string.number());
          WriteString(codec_internal::kIntOrStringText, int_or_string.text());
        });
      case Shape::kTime:
        return EncodeTime(number, As<Time>(value).time());
      case Shape::kMicroTime:
        return EncodeTime(number, As<MicroTime>(value).time());
      case Shape::kJson:
        return WriteMessage(number, [&] {
          if (!IsEmpty(type, value))
            WriteString(codec_internal::kWrappedValue, As<Json>(value).Dump());
        });
      case Shape::kJsonText:
        return WriteMessage(number, [&] {
          if (!IsEmpty(type, value))
            WriteString(codec_internal::kWrappedValue, As<std::string>(value));
        });
      case Shape::kStruct:
        return WriteMessage(number, [&] { EncodeStruct(type, value); });
      default:
        if (type.has_custom_encoding)
          return WriteMessage(number,
                              [&] { EncodeElements(type, codec_internal::kWrappedValue, value); });
        return EncodeElements(type, number, value);
    }
  }

  void EncodeFields(std::span<const FieldInfo> fields, size_t level, const void* value) {
    while (!fields.empty()) {
      const FieldInfo& field = fields[0];
      const std::span<const FieldInfo> nested_fields =
          codec_internal::GetNestedMessageFields(fields, level);
      if (field.numbers[level + 1] != 0) {
        WriteMessage(field.numbers[level], [&] { EncodeFields(nested_fields, level + 1, value); });
      } else if (const void* member = AddOffset(value, field.offset);
                 !IsEmpty(*field.type, member)) {
        Encode(*field.type, field.numbers[level], member);
      }
      fields = fields.subspan(nested_fields.size());
    }
  }

  void EncodeStruct(const TypeInfo& type, const void* value) {
    EncodeFields(type.fields, 0, value);
    if (const UnknownFields* unknown_fields = codec_internal::GetUnknownFields(type, value)) {
      out_ += unknown_fields->bytes(Encoding::kProtobuf);
    }
  }

  std::string out_;
};

}  // namespace

std::string EncodeProtobuf(const TypeInfo& type, const void* value) {
  return ProtobufEncoder().EncodeRoot(type, value);
}

std::string Envelope::Serialize() const {
  std::string bytes(kMagic);
  protozero::pbf_writer writer(bytes);
  {
    protozero::pbf_writer type_meta(writer, codec_internal::kEnvelopeTypeMeta);
    type_meta.add_string(codec_internal::kTypeMetaApiVersion, api_version.data(),
                         api_version.size());
    type_meta.add_string(codec_internal::kTypeMetaKind, kind.data(), kind.size());
  }
  writer.add_bytes(codec_internal::kEnvelopeRaw, message.data(), message.size());
  // Go writes these fields even when they are empty.
  writer.add_string(codec_internal::kEnvelopeContentEncoding, "");
  writer.add_string(codec_internal::kEnvelopeContentType, "");
  return bytes;
}

std::string EncodeEnveloped(const TypeInfo& type, const void* value) {
  return Envelope{.api_version = FormatApiVersion(type.kind->group, type.kind->version),
                  .kind = type.kind->kind,
                  .message = EncodeProtobuf(type, value)}
      .Serialize();
}

}  // namespace trimtab
