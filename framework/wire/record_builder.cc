#include <protozero/pbf_writer.hpp>

#include "json_scan.h"
#include "metadata_wire.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/wire/record.h"

namespace trimtab {

using wire_internal::ConsumeBytes;
using wire_internal::GetBytesField;
using wire_internal::MakeReader;

// Packs a record into one allocation of exactly its size.
class RecordBuilder {
 public:
  explicit RecordBuilder(std::string_view applied_fields) : applied_fields_(applied_fields) {}

  absl::StatusOr<RecordPtr> Build(std::string_view bytes, Encoding encoding) try {
    record_->encoding_ = encoding;
    TRIMTAB_RETURN_IF_ERROR(encoding == Encoding::kJson ? PackJson(bytes) : PackProtobuf(bytes));
    ReadMetadata();
    return std::move(record_);
  } catch (const protozero::exception&) {
    return absl::InvalidArgumentError("an object's metadata is malformed");
  }

 private:
  using Slice = Record::Slice;

  Slice MakeSlice(std::string_view part) const {
    return {static_cast<uint32_t>(part.data() - record_->data_.data()),
            static_cast<uint32_t>(part.size())};
  }

  Slice Append(std::initializer_list<std::string_view> parts) {
    std::string& data = record_->data_;
    const size_t start = data.size();
    for (const std::string_view part : parts) data += part;
    return MakeSlice(std::string_view{data}.substr(start));
  }

  // Appends the key and the applied fields, and reserves `additional_bytes` for the rest.
  void AllocateAndAppendPrefix(std::string_view metadata, size_t additional_bytes) {
    const std::string_view namespace_name = GetBytesField(metadata, wire_internal::kNamespace);
    const std::string_view name = GetBytesField(metadata, wire_internal::kName);
    record_->data_.reserve(namespace_name.size() + 1 + name.size() + applied_fields_.size() +
                           additional_bytes);
    record_->key_ = Append({namespace_name, namespace_name.empty() ? "" : "/", name});
    record_->applied_fields_ = Append({applied_fields_});
  }

  static bool IsTrimtabApplyEntry(std::string_view manager, std::string_view operation,
                                  std::string_view subresource) {
    return manager.starts_with(Record::kManagerPrefix) && operation == "Apply" &&
           subresource.empty();
  }

  // Appends `manager` and its FieldsV1 JSON `fields` to `applied_fields_`, as a protobuf map entry.
  void AddAppliedFields(std::string_view manager, std::string_view fields) {
    protozero::pbf_writer writer(applied_fields_);
    protozero::pbf_writer entry(writer, wire_internal::kAppliedFieldsMap);
    entry.add_string(wire_internal::kMapKey, manager.data(), manager.size());
    entry.add_string(wire_internal::kMapValue, fields.data(), fields.size());
  }

  absl::Status PackProtobuf(std::string_view bytes) {
    protozero::pbf_reader object = MakeReader(bytes);
    if (!object.next() || object.tag() != wire_internal::kMetadata ||
        object.wire_type() != protozero::pbf_wire_type::length_delimited) {
      return absl::InvalidArgumentError("an object has no metadata");
    }
    const std::string_view metadata = ConsumeBytes(object);
    const std::string_view other_fields(metadata.end(), bytes.end());

    // The entries of managedFields are contiguous, so removing them leaves a prefix and a suffix.
    std::string_view metadata_prefix = metadata;
    std::string_view metadata_suffix;
    protozero::pbf_reader reader = MakeReader(metadata);
    for (const char* start = metadata.data(); reader.next(); start = reader.data().data()) {
      if (reader.tag() != wire_internal::kManagedFields ||
          reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
        reader.skip();
        continue;
      }
      if (metadata_prefix.size() == metadata.size()) metadata_prefix = {metadata.data(), start};
      const std::string_view entry = ConsumeBytes(reader);
      metadata_suffix = {entry.end(), metadata.end()};
      if (IsTrimtabApplyEntry(GetBytesField(entry, wire_internal::kEntryManager),
                              GetBytesField(entry, wire_internal::kEntryOperation),
                              GetBytesField(entry, wire_internal::kEntrySubresource))) {
        AddAppliedFields(GetBytesField(entry, wire_internal::kEntryManager),
                         GetBytesField(GetBytesField(entry, wire_internal::kEntryFieldsV1),
                                       wire_internal::kRawBytes));
      }
    }

    const size_t metadata_bytes = metadata_prefix.size() + metadata_suffix.size();
    constexpr char kMetadataTag = protozero::tag_and_type(
        wire_internal::kMetadata, protozero::pbf_wire_type::length_delimited);
    std::string header(1, kMetadataTag);
    protozero::add_varint_to_buffer(&header, metadata_bytes);
    AllocateAndAppendPrefix(metadata_prefix, header.size() + metadata_bytes + other_fields.size());
    record_->object_ = Append({header, metadata_prefix, metadata_suffix, other_fields});
    record_->metadata_ =
        MakeSlice(record_->GetView(record_->object_).substr(header.size(), metadata_bytes));
    return absl::OkStatus();
  }

  // Adds the apply entries of Trimtab's managers. If `managed_fields` is nested too deeply to
  // parse, none is added. That is safe: drift detection then sends an apply that it could have
  // skipped.
  void AddAppliedFieldsFromJson(std::string_view managed_fields) {
    if (!managed_fields.contains(StrCat("\"", Record::kManagerPrefix))) return;
    const Json entries = Json::Parse(managed_fields).value_or(Json());
    for (const Json& entry : entries.AsArray()) {
      const std::string& manager = entry["manager"].AsString();
      if (IsTrimtabApplyEntry(manager, entry["operation"].AsString(),
                              entry["subresource"].AsString())) {
        AddAppliedFields(manager, entry["fieldsV1"].Dump());
      }
    }
  }

  // Encodes `metadata` in protobuf, with only the key of each long annotation, such as kubectl's
  // last-applied-configuration.
  static std::string EncodeMetadataCopy(meta::v1::ObjectMeta metadata) {
    constexpr size_t kMaxCopiedValueBytes = 256;
    std::string long_keys;
    std::erase_if(metadata.annotations, [&](const auto& annotation) {
      if (annotation.second.size() <= kMaxCopiedValueBytes) return false;
      protozero::pbf_writer(long_keys).add_string(wire_internal::kLongAnnotationKeys,
                                                  annotation.first);
      return true;
    });
    return EncodeProtobuf(meta::v1::ObjectMeta::kType, &metadata) + long_keys;
  }

  absl::Status PackJson(std::string_view text) {
    const std::optional<internal::JsonMember> member = internal::FindJsonMember(text, "metadata");
    if (!member) return absl::InvalidArgumentError("an object has no metadata");
    const std::string_view metadata_text = member->value;

    // The range to remove: managedFields and one adjacent comma.
    std::string_view removed_range = metadata_text.substr(metadata_text.size());
    if (const auto managed_fields_member =
            internal::FindJsonMember(metadata_text, "managedFields")) {
      AddAppliedFieldsFromJson(managed_fields_member->value);
      const size_t start = managed_fields_member->member_text.data() - metadata_text.data();
      const size_t end = start + managed_fields_member->member_text.size();
      const size_t next_separator = metadata_text.find_first_of(",}", end);
      const size_t previous_separator = metadata_text.find_last_of(",{", start);
      if (next_separator == std::string_view::npos)
        return absl::InvalidArgumentError("malformed metadata");
      const size_t removed_start =
          metadata_text[next_separator] != ',' && metadata_text[previous_separator] == ','
              ? previous_separator
              : start;
      removed_range = metadata_text.substr(
          removed_start,
          (metadata_text[next_separator] == ',' ? next_separator + 1 : end) - removed_start);
    }

    TRIMTAB_ASSIGN_OR_RETURN(meta::v1::ObjectMeta metadata,
                             FromJson<meta::v1::ObjectMeta>(StrCat(
                                 std::string_view(metadata_text.begin(), removed_range.begin()),
                                 std::string_view(removed_range.end(), metadata_text.end()))));
    const std::string metadata_copy = EncodeMetadataCopy(std::move(metadata));
    AllocateAndAppendPrefix(metadata_copy,
                            metadata_copy.size() + text.size() - removed_range.size());
    record_->metadata_ = Append({metadata_copy});
    record_->object_ =
        Append({{text.begin(), removed_range.begin()}, {removed_range.end(), text.end()}});
    return absl::OkStatus();
  }

  // Sets the record's UID, resourceVersion, generation and deletion flag. Also validates the nested
  // messages, so that the accessors that read them never throw.
  void ReadMetadata() {
    using protozero::pbf_wire_type;
    for (auto reader = MakeReader(record_->GetView(record_->metadata_)); reader.next();) {
      const uint32_t number = reader.tag();
      if (number == wire_internal::kGeneration && reader.wire_type() == pbf_wire_type::varint) {
        record_->generation_ = reader.get_int64();
      } else if (reader.wire_type() != pbf_wire_type::length_delimited) {
        reader.skip();
      } else if (const std::string_view text = ConsumeBytes(reader);
                 number == wire_internal::kUid) {
        record_->uid_ = MakeSlice(text);
      } else if (number == wire_internal::kResourceVersion) {
        record_->resource_version_ = MakeSlice(text);
      } else if (number == wire_internal::kDeletionTimestamp) {
        record_->is_deleting_ = !text.empty();
      } else if (number >= wire_internal::kLabels && number <= wire_internal::kOwnerReferences) {
        for (auto nested = MakeReader(text); nested.next();) nested.skip();
      }
    }
  }

  std::shared_ptr<Record> record_ = std::make_shared<Record>();
  std::string applied_fields_;
};

absl::StatusOr<RecordPtr> Record::From(std::string_view bytes, Encoding encoding) {
  return RecordBuilder("").Build(bytes, encoding);
}

absl::StatusOr<RecordPtr> Record::WithObject(std::string_view bytes, Encoding encoding) const {
  return RecordBuilder(GetView(applied_fields_)).Build(bytes, encoding);
}

}  // namespace trimtab
