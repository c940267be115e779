#include "trimtab/wire/record.h"

#include "json_scan.h"
#include "metadata_wire.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/key_namespace.h"
#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using wire_internal::ConsumeBytes;
using wire_internal::GetBytesField;
using wire_internal::MakeReader;
using wire_internal::SeekBytesField;

std::optional<std::string_view> FindMapValue(std::string_view message, uint32_t field_number,
                                             std::string_view key) {
  for (auto reader = MakeReader(message); SeekBytesField(reader, field_number);) {
    const std::string_view entry = ConsumeBytes(reader);
    if (GetBytesField(entry, wire_internal::kMapKey) == key)
      return GetBytesField(entry, wire_internal::kMapValue);
  }
  return std::nullopt;
}

std::optional<int64_t> GetVarintField(std::string_view message, uint32_t number) {
  auto reader = MakeReader(message);
  if (!reader.next(number, protozero::pbf_wire_type::varint)) return std::nullopt;
  return reader.get_int64();
}

bool HasLongAnnotation(std::string_view metadata_copy, std::string_view key) {
  for (auto reader = MakeReader(metadata_copy);
       SeekBytesField(reader, wire_internal::kLongAnnotationKeys);) {
    if (ConsumeBytes(reader) == key) return true;
  }
  return false;
}

// Parses only the metadata of the JSON `object`, which Record::From has validated.
std::string DecodeAnnotation(std::string_view object, std::string_view key) {
  const std::string_view metadata =
      internal::FindJsonMember(object, "metadata").value_or(internal::JsonMember()).value;
  return Json::Parse(metadata).value_or(Json())["annotations"][key].AsString();
}

}  // namespace

absl::Status DecodeObject(const Resource& resource, std::string_view bytes, Encoding encoding,
                          const TypeInfo& type, void* value) {
  absl::Status status;
  if (&type != &Object::kType) {
    status = Decode(type, bytes, encoding, value);
  } else {
    const absl::StatusOr<std::string> json =
        TranscodeToJson(resource.api_version(), resource.kind, bytes, encoding);
    status = json.ok() ? DecodeJson(type, *json, value) : json.status();
    // The server omits apiVersion and kind from list items, so they are set from `resource`.
    static_cast<Object*>(value)->api_version = resource.api_version();
    static_cast<Object*>(value)->kind = resource.kind;
  }
  if (status.ok()) return status;
  const absl::StatusOr<RecordPtr> record = Record::From(bytes, encoding);
  return Annotate(
      status, StrCat("cannot decode ", resource.kind, " ", record.ok() ? (*record)->key() : ""));
}

struct Record::AnnotationCache::Entry {
  std::string key;
  std::string value;
  Entry* next;
};

Record::AnnotationCache& Record::AnnotationCache::operator=(const AnnotationCache& other) {
  if (this != &other) Clear();
  return *this;
}

std::optional<std::string_view> Record::AnnotationCache::Find(std::string_view key) const {
  for (const Entry* entry = head_; entry != nullptr; entry = entry->next) {
    if (entry->key == key) return entry->value;
  }
  return std::nullopt;
}

// If several threads insert the same `key` concurrently, each adds an entry. That is harmless,
// because the values are equal.
std::string_view Record::AnnotationCache::Insert(std::string_view key, std::string value) {
  auto* const entry = new Entry{std::string(key), std::move(value), head_};
  while (!head_.compare_exchange_weak(entry->next, entry)) {
  }
  return entry->value;
}

void Record::AnnotationCache::Clear() {
  for (Entry* entry = head_.exchange(nullptr); entry != nullptr;) {
    delete std::exchange(entry, entry->next);
  }
}

std::string_view Record::namespace_() const { return internal::GetKeyNamespace(key()); }

std::string_view Record::name() const { return key().substr(key().find('/') + 1); }

bool Record::IsFinalized() const {
  return is_deleting_ && finalizers().empty() &&
         GetVarintField(GetView(metadata_), wire_internal::kDeletionGracePeriod) == 0;
}

std::optional<std::string_view> Record::label(std::string_view key) const {
  return FindMapValue(GetView(metadata_), wire_internal::kLabels, key);
}

std::optional<std::string_view> Record::annotation(std::string_view key) const {
  const std::optional<std::string_view> copied_value =
      FindMapValue(GetView(metadata_), wire_internal::kAnnotations, key);
  if (copied_value || encoding_ != Encoding::kJson || !HasLongAnnotation(GetView(metadata_), key))
    return copied_value;
  if (const auto decoded_value = long_annotations_.Find(key)) return decoded_value;
  return long_annotations_.Insert(key, DecodeAnnotation(bytes(), key));
}

std::vector<std::string_view> Record::finalizers() const {
  std::vector<std::string_view> names;
  for (auto reader = MakeReader(GetView(metadata_));
       SeekBytesField(reader, wire_internal::kFinalizers);) {
    names.push_back(ConsumeBytes(reader));
  }
  return names;
}

std::vector<Record::Owner> Record::owners() const {
  std::vector<Owner> owners;
  for (auto reader = MakeReader(GetView(metadata_));
       SeekBytesField(reader, wire_internal::kOwnerReferences);) {
    const std::string_view reference = ConsumeBytes(reader);
    owners.push_back(
        {.api_version = GetBytesField(reference, wire_internal::kOwnerApiVersion),
         .kind = GetBytesField(reference, wire_internal::kOwnerKind),
         .name = GetBytesField(reference, wire_internal::kOwnerName),
         .uid = GetBytesField(reference, wire_internal::kOwnerUid),
         .controller = GetVarintField(reference, wire_internal::kOwnerController) == 1});
  }
  return owners;
}

std::optional<Record::Owner> Record::controller() const {
  for (const Owner& owner : owners()) {
    if (owner.controller) return owner;
  }
  return std::nullopt;
}

bool Record::Matches(const Selector& selector) const {
  return selector.Matches([this](std::string_view key) { return label(key); });
}

std::string_view Record::GetAppliedFields(std::string_view manager) const {
  return FindMapValue(GetView(applied_fields_), wire_internal::kAppliedFieldsMap, manager)
      .value_or("");
}

absl::Status Record::Decode(const Resource& resource, const TypeInfo& type, void* value) const {
  if (tail_bytes_ == 0) return DecodeObject(resource, GetView(object_), encoding_, type, value);
  return DecodeObject(resource, bytes(), encoding_, type, value);
}

absl::StatusOr<Json> Record::ToJson(const Resource& resource) const {
  if (resource.metadata_only && encoding_ == Encoding::kProtobuf) {
    PartialObject partial_object;
    TRIMTAB_RETURN_IF_ERROR(Decode(resource, PartialObject::kType, &partial_object));
    return ToJsonValue(partial_object);
  }
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string text,
      TranscodeToJson(resource.api_version(), resource.kind, bytes(), encoding_));
  return Json::Parse(text);
}

}  // namespace trimtab
