// Protobuf field numbers and readers, for accessing single fields without decoding the rest.

#ifndef TRIMTAB_WIRE_METADATA_WIRE_H_
#define TRIMTAB_WIRE_METADATA_WIRE_H_

#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace trimtab::wire_internal {

// Every object and every list has its metadata in this field.
inline constexpr uint32_t kMetadata = 1;
// The only field of FieldsV1 and of RawExtension.
inline constexpr uint32_t kRawBytes = 1;
// The repeated field in which a Record stores the applied fields of each manager, as a map.
inline constexpr uint32_t kAppliedFieldsMap = 1;

enum MapField : uint8_t { kMapKey = 1, kMapValue = 2 };

enum OwnerReferenceField : uint8_t {
  kOwnerKind = 1,
  kOwnerName = 3,
  kOwnerUid = 4,
  kOwnerApiVersion = 5,
  kOwnerController = 6,
};

enum ManagedFieldsEntryField : uint8_t {
  kEntryManager = 1,
  kEntryOperation = 2,
  kEntryFieldsV1 = 7,
  kEntrySubresource = 8,
};

// The fields of ObjectMeta.
enum MetadataField : uint8_t {
  kName = 1,
  kNamespace = 3,
  kUid = 5,
  kResourceVersion = 6,
  kGeneration = 7,
  kDeletionTimestamp = 9,
  kDeletionGracePeriod = 10,
  kLabels = 11,
  kAnnotations = 12,
  kOwnerReferences = 13,
  kFinalizers = 14,
  kManagedFields = 17,
  // Not a Kubernetes field. In the metadata copy of a JSON record, this repeated field holds the
  // key of each annotation whose value is too long to copy, and must be read from the JSON object.
  kLongAnnotationKeys = 255,
};

inline protozero::pbf_reader MakeReader(std::string_view message) {
  return {message.data(), message.size()};
}

inline std::string_view ConsumeBytes(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// Advances `reader` to the next length-delimited field `number`. Returns false if there is none.
inline bool SeekBytesField(protozero::pbf_reader& reader, uint32_t number) {
  return reader.next(number, protozero::pbf_wire_type::length_delimited);
}

// Returns the first length-delimited field `number` of `message`. Throws protozero's exceptions.
inline std::string_view GetBytesField(std::string_view message, uint32_t number) {
  protozero::pbf_reader reader = MakeReader(message);
  return SeekBytesField(reader, number) ? ConsumeBytes(reader) : std::string_view();
}

}  // namespace trimtab::wire_internal

#endif  // TRIMTAB_WIRE_METADATA_WIRE_H_
