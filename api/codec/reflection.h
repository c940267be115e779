// Type-erased access to a value through its TypeInfo.

#ifndef TRIMTAB_API_CODEC_REFLECTION_H_
#define TRIMTAB_API_CODEC_REFLECTION_H_

#include <span>
#include <string_view>

#include "trimtab/api/model.h"

namespace trimtab::codec_internal {

// The protobuf field numbers of the messages that represent a Shape, and of the envelope.
enum MapEntryField : uint8_t { kMapEntryKey = 1, kMapEntryValue = 2 };
enum TimeField : uint8_t { kTimeSeconds = 1, kTimeNanos = 2 };
enum IntOrStringField : uint8_t {
  kIntOrStringType = 1,
  kIntOrStringNumber = 2,
  kIntOrStringText = 3
};
enum EnvelopeField : uint8_t {
  kEnvelopeTypeMeta = 1,
  kEnvelopeRaw = 2,
  kEnvelopeContentEncoding = 3,
  kEnvelopeContentType = 4
};
enum TypeMetaField : uint8_t { kTypeMetaApiVersion = 1, kTypeMetaKind = 2 };
// The only field of a message that wraps a quantity, a JSON text or a list.
inline constexpr uint32_t kWrappedValue = 1;

template <class T>
const T& As(const void* value) {
  return *static_cast<const T*>(value);
}

template <class T>
T& As(void* value) {
  return *static_cast<T*>(value);
}

inline const void* AddOffset(const void* base, size_t offset) {
  return static_cast<const char*>(base) + offset;
}

inline void* AddOffset(void* base, size_t offset) { return static_cast<char*>(base) + offset; }

// Returns the UnknownFields member of the struct `value`, or null if `type` has none.
inline const UnknownFields* GetUnknownFields(const TypeInfo& type, const void* value) {
  return type.unknown_fields_offset == TypeInfo::kNone
             ? nullptr
             : &As<UnknownFields>(AddOffset(value, type.unknown_fields_offset));
}

// Calls `visit(key, element)` for each element of `container`. `key` is empty except for a map.
template <class Visitor>
void ForEachElement(const TypeInfo& type, const void* container, Visitor&& visit) {
  if (type.shape == Shape::kMap) return type.for_each(container, visit);
  const size_t size = type.size(container);
  const void* data = type.data(container);
  for (size_t i = 0; i < size; ++i)
    visit(std::string_view(), AddOffset(data, i * type.element_size));
}

// Returns the field for which `predicate` is true, or null. Starts at `next_index`, wraps around,
// and sets `next_index` past the match, because fields are usually decoded in table order.
template <class Predicate>
const FieldInfo* FindFieldWithHint(std::span<const FieldInfo> fields, size_t& next_index,
                                   Predicate predicate) {
  const size_t count = fields.size();
  for (size_t i = 0; i < count; ++i) {
    const size_t index = next_index + i < count ? next_index + i : next_index + i - count;
    if (predicate(fields[index])) {
      next_index = index + 1;
      return &fields[index];
    }
  }
  return nullptr;
}

// Returns the leading `fields` that have the same protobuf field number at `level` as the first
// one, and so belong to the same nested message.
inline std::span<const FieldInfo> GetNestedMessageFields(std::span<const FieldInfo> fields,
                                                         size_t level) {
  size_t count = 1;
  while (count < fields.size() && fields[count].numbers[level] == fields[0].numbers[level]) ++count;
  return fields.first(count);
}

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_REFLECTION_H_
