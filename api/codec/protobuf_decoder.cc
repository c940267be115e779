#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "decode_error.h"
#include "list_size_limit.h"
#include "reflection.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;
using codec_internal::As;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr uint32_t MakeLengthDelimitedTag(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::length_delimited);
}

constexpr uint32_t MakeVarintTag(uint32_t number) {
  return protozero::tag_and_type(number, pbf_wire_type::varint);
}

std::string_view ReadStringView(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

std::string_view FindStringField(pbf_reader message, uint32_t number) {
  return message.next(number, pbf_wire_type::length_delimited) ? ReadStringView(message) : "";
}

absl::Time ReadTime(pbf_reader message) {
  if (message.length() == 0) return absl::InfinitePast();
  absl::Time time = absl::UnixEpoch();
  while (message.next()) {
    if (message.tag_and_type() == MakeVarintTag(codec_internal::kTimeSeconds)) {
      time += absl::Seconds(message.get_int64());
    } else if (message.tag_and_type() == MakeVarintTag(codec_internal::kTimeNanos)) {
      time += absl::Nanoseconds(message.get_int32());
    } else {
      message.skip();
    }
  }
  return time;
}

IntOrString ReadIntOrString(pbf_reader message) {
  pbf_reader type_reader = message;
  if (type_reader.next(codec_internal::kIntOrStringType, pbf_wire_type::varint) &&
      type_reader.get_int64() != 0) {
    return std::string(FindStringField(message, codec_internal::kIntOrStringText));
  }
  return message.next(codec_internal::kIntOrStringNumber, pbf_wire_type::varint)
             ? message.get_int32()
             : 0;
}

// Returns the number of consecutive occurrences of the current field of `reader`.
size_t CountConsecutiveFields(pbf_reader reader) {
  const uint32_t number = reader.tag();
  size_t count = 1;
  for (reader.skip(); reader.next() && reader.tag() == number; reader.skip()) ++count;
  return count;
}

pbf_wire_type GetWireType(Shape shape) {
  switch (shape) {
    case Shape::kBool:
    case Shape::kInt32:
    case Shape::kInt64:
      return pbf_wire_type::varint;
    case Shape::kDouble:
      return pbf_wire_type::fixed64;
    default:
      return pbf_wire_type::length_delimited;
  }
}

// Decodes a message into the value that a TypeInfo describes. A method that returns false has set
// `error_`.
class ProtobufDecoder {
 public:
  absl::Status DecodeRoot(const TypeInfo& type, std::string_view message, void* value) {
    return DecodeFields(type, type.fields, 0, {message.data(), message.size()}, value)
               ? absl::OkStatus()
               : error_.status();
  }

 private:
  // Decodes the current field of `reader`. For a repeated field, each call decodes one element.
  bool Decode(const TypeInfo& type, pbf_reader& reader, void* value) {
    if (type.shape == Shape::kOptional) return Decode(*type.element, reader, type.add(value, {}));
    if (type.shape == Shape::kList && !type.has_custom_encoding)
      return DecodeElement(type, reader, value);
    if (reader.wire_type() != GetWireType(type.shape))
      return error_.Set("wrong protobuf wire type");
    switch (type.shape) {
      case Shape::kBool:
        As<bool>(value) = reader.get_int64() != 0;
        return true;
      case Shape::kInt32:
        As<int32_t>(value) = reader.get_int32();
        return true;
      case Shape::kInt64:
        As<int64_t>(value) = reader.get_int64();
        return true;
      case Shape::kDouble:
        As<double>(value) = reader.get_double();
        return true;
      case Shape::kString:
      case Shape::kBytes:
        return ReadString(reader, As<std::string>(value));
      case Shape::kQuantity:
        As<Quantity>(value) =
            std::string(FindStringField(reader.get_message(), codec_internal::kWrappedValue));
        return true;
      case Shape::kIntOrString:
        As<IntOrString>(value) = ReadIntOrString(reader.get_message());
        return true;
      case Shape::kTime:
        As<Time>(value) = ReadTime(reader.get_message());
        return true;
      case Shape::kMicroTime:
        As<MicroTime>(value) = ReadTime(reader.get_message());
        return true;
      case Shape::kJson: {
        const std::string_view text =
            FindStringField(reader.get_message(), codec_internal::kWrappedValue);
        return text.empty() || error_.Assign(Json::Parse(text), value);
      }
      case Shape::kJsonText:
        As<std::string>(value) =
            FindStringField(reader.get_message(), codec_internal::kWrappedValue);
        return true;
      case Shape::kList:
        for (pbf_reader wrapper = reader.get_message();
             wrapper.next(codec_internal::kWrappedValue);) {
          if (!DecodeElement(type, wrapper, value)) return false;
        }
        return true;
      case Shape::kMap: {
        pbf_reader entry = reader.get_message();
        const std::string_view key = FindStringField(entry, codec_internal::kMapEntryKey);
        void* element = type.add(value, key);
        return !entry.next(codec_internal::kMapEntryValue) ||
               Decode(*type.element, entry, element) || error_.PrependField(key);
      }
      default:
        return DecodeFields(type, type.fields, 0, reader.get_message(), value);
    }
  }

  static bool ReadString(pbf_reader& reader, std::string& value) {
    if (const std::string_view text = ReadStringView(reader); !text.empty()) value = text;
    return true;
  }

  bool DecodeElement(const TypeInfo& list, pbf_reader& reader, void* value) {
    const Shape shape = list.element->shape;
    if ((shape == Shape::kInt32 || shape == Shape::kInt64) &&
        reader.wire_type() == pbf_wire_type::length_delimited) {
      for (const int64_t number : reader.get_packed_int64()) {
        if (shape == Shape::kInt64) {
          As<int64_t>(list.add(value, {})) = number;
        } else {
          As<int32_t>(list.add(value, {})) = static_cast<int32_t>(number);
        }
      }
      return true;
    }
    if (list.size(value) == 0) {
      const size_t count = CountConsecutiveFields(reader);
      if (!reserved_size_limit_.AddBytes(count * list.element_size, error_)) return false;
      list.reserve(value, count);
    }
    if (!added_size_limit_.AddBytes(list.element_size, error_)) return false;
    return Decode(*list.element, reader, list.add(value, {})) ||
           error_.PrependIndex(list.size(value) - 1);
  }

  // Decodes `message` into the struct `value`. If `level` > 0, `message` is the nested message of
  // an inlined struct, and `fields` is the subset of the fields of `type` that it contains.
  bool DecodeFields(const TypeInfo& type, std::span<const FieldInfo> fields, size_t level,
                    pbf_reader message, void* value) {
    if (++depth_ > kMaxNesting) {
      return error_.Set(StrCat("nested deeper than the limit of ", kMaxNesting));
    }
    size_t next_index = 0;
    for (const char* start = message.data().data(); message.next(); start = message.data().data()) {
      const uint32_t number = message.tag();
      const auto has_number = [&](const FieldInfo& field) {
        return field.numbers[level] == number;
      };
      const FieldInfo* field = codec_internal::FindFieldWithHint(fields, next_index, has_number);
      if (field == nullptr) {
        message.skip();
        StoreUnknownField(type, fields, level, {start, message.data().data()}, value);
      } else if (field->numbers[level + 1] != 0) {
        if (message.tag_and_type() != MakeLengthDelimitedTag(number))
          return error_.Set("wrong protobuf wire type");
        const auto nested_fields = codec_internal::GetNestedMessageFields(
            {std::ranges::find_if(fields, has_number), fields.end()}, level);
        if (!DecodeFields(type, nested_fields, level + 1, message.get_message(), value))
          return false;
      } else if (field->type->shape == Shape::kString &&
                 message.tag_and_type() == MakeLengthDelimitedTag(number)) {
        ReadString(message, As<std::string>(AddOffset(value, field->offset)));  // Fast path.
      } else if (!Decode(*field->type, message, AddOffset(value, field->offset))) {
        return error_.PrependField(field->name);
      } else if (field->type->shape == Shape::kList || field->type->shape == Shape::kMap) {
        --next_index;  // The next field is probably another element of this container.
      }
    }
    --depth_;
    return true;
  }

  static void StoreUnknownField(const TypeInfo& type, std::span<const FieldInfo> fields,
                                size_t level, std::string field, void* value) {
    if (type.unknown_fields_offset == TypeInfo::kNone) return;
    // Wrap `field` in its enclosing messages. Protobuf merges repeated occurrences of a message, so
    // a decoder recombines it with the known fields.
    while (level-- > 0) {
      std::string nested;
      protozero::pbf_writer(nested).add_bytes(fields[0].numbers[level], field);
      field = std::move(nested);
    }
    As<UnknownFields>(AddOffset(value, type.unknown_fields_offset))
        .Append(Encoding::kProtobuf, field);
  }

  codec_internal::DecodeError error_;
  int depth_ = 0;
  // Limits the capacity reserved for all lists. Only the first run of a list's consecutive elements
  // is reserved, so this limit doesn't cover later elements.
  codec_internal::ListSizeLimit reserved_size_limit_;
  // Limits the size of the elements added to all lists, whether or not they were reserved.
  codec_internal::ListSizeLimit added_size_limit_;
};

absl::Status MakeMalformedProtobufError(const protozero::exception& error) {
  return absl::InvalidArgumentError(StrCat("truncated or malformed protobuf: ", error.what()));
}

}  // namespace

absl::Status DecodeProtobuf(const TypeInfo& type, std::string_view message, void* value) try {
  return ProtobufDecoder().DecodeRoot(type, message, value);
} catch (const protozero::exception& error) {
  return MakeMalformedProtobufError(error);
}

absl::StatusOr<Envelope> Envelope::Parse(std::string_view bytes) try {
  if (!bytes.starts_with(kMagic)) return absl::InvalidArgumentError("not Kubernetes protobuf");
  Envelope envelope;
  for (pbf_reader reader(bytes.data() + kMagic.size(), bytes.size() - kMagic.size());
       reader.next();) {
    if (reader.tag_and_type() == MakeLengthDelimitedTag(codec_internal::kEnvelopeTypeMeta)) {
      const pbf_reader type_meta = reader.get_message();
      envelope.api_version = FindStringField(type_meta, codec_internal::kTypeMetaApiVersion);
      envelope.kind = FindStringField(type_meta, codec_internal::kTypeMetaKind);
    } else if (reader.tag_and_type() == MakeLengthDelimitedTag(codec_internal::kEnvelopeRaw)) {
      envelope.message = ReadStringView(reader);
    } else {
      reader.skip();
    }
  }
  return envelope;
} catch (const protozero::exception& error) {
  return MakeMalformedProtobufError(error);
}

absl::Status DecodeEnveloped(const TypeInfo& type, std::string_view bytes, void* value) {
  TRIMTAB_ASSIGN_OR_RETURN(const Envelope envelope, Envelope::Parse(bytes));
  if (envelope.kind != type.kind->kind) {
    return absl::InvalidArgumentError(
        StrCat("expected a ", type.kind->kind, ", got a ", envelope.kind));
  }
  return DecodeProtobuf(type, envelope.message, value);
}

}  // namespace trimtab
