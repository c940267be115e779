// An object in its wire encoding, with direct access to its metadata. The object is decoded only on
// demand, which saves memory and keeps an undecodable object from failing a whole list.
//
// Of managedFields, a record keeps only the apply entries of Trimtab's own managers. It stores
// those entries separately, so a decoded object has no managedFields, and an update with that
// object leaves the server's managedFields unchanged. A record is immutable.

#ifndef TRIMTAB_WIRE_RECORD_H_
#define TRIMTAB_WIRE_RECORD_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/api/resource.h"
#include "trimtab/api/selector.h"

namespace trimtab {

// Decodes an object of `resource`. An error names the kind and the field.
absl::Status DecodeObject(const Resource& resource, std::string_view bytes, Encoding encoding,
                          const TypeInfo& type, void* value);

class Record;
using RecordPtr = std::shared_ptr<const Record>;

class Record {
 public:
  // An entry of metadata.ownerReferences.
  struct Owner {
    std::string_view api_version;
    std::string_view kind;
    std::string_view name;
    std::string_view uid;
    bool controller = false;
  };

  // The name prefix of Trimtab's field managers.
  static constexpr std::string_view kManagerPrefix = "trimtab";

  // Creates a record from the encoded object `bytes`. Fails only if the metadata can't be read.
  static absl::StatusOr<RecordPtr> From(std::string_view bytes, Encoding encoding);

  // Returns a copy of this record whose object is replaced by `bytes`.
  absl::StatusOr<RecordPtr> WithObject(std::string_view bytes, Encoding encoding) const;

  // The views that the accessors return are valid while the record lives.
  std::string_view key() const { return GetView(key_); }  // "namespace/name", or "name"
  std::string_view namespace_() const;
  std::string_view name() const;
  std::string_view uid() const { return GetView(uid_); }
  std::string_view resource_version() const { return GetView(resource_version_); }
  int64_t generation() const { return generation_; }
  // Whether the object has a deletionTimestamp.
  bool deleting() const { return is_deleting_; }

  // Whether the object is being deleted and has no finalizer or grace period left, so the server
  // has removed it.
  bool IsFinalized() const;

  std::optional<std::string_view> label(std::string_view key) const;
  std::optional<std::string_view> annotation(std::string_view key) const;
  std::vector<std::string_view> finalizers() const;
  std::vector<Owner> owners() const;
  std::optional<Owner> controller() const;
  bool Matches(const Selector& selector) const;

  // Returns the FieldsV1 JSON of the fields that the Trimtab manager `manager` has applied and
  // still owns, or an empty view.
  std::string_view GetAppliedFields(std::string_view manager) const;

  // Returns a copy of the encoded object, since the record may hold it compressed.
  std::string bytes() const;
  size_t size() const { return object_.size + tail_bytes_; }  // The size of bytes().
  Encoding encoding() const { return encoding_; }

  // Decode, ToJson and As decode the whole object. An error names the object.
  absl::Status Decode(const Resource& resource, const TypeInfo& type, void* value) const;
  absl::StatusOr<Json> ToJson(const Resource& resource) const;

  template <TypedObject T>
  absl::StatusOr<T> As() const {
    T object;
    if (absl::Status status = Decode(GetApiResource<T>(), T::kType, &object); !status.ok())
      return status;
    return object;
  }

 private:
  friend class RecordBuilder;
  friend class RecordCompressor;

  // A byte range of `data_`.
  struct Slice {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  // The long annotations of a JSON object that annotation() has decoded. Thread-safe. Entries stay
  // until it is destroyed or assigned to, and a copy starts empty.
  class AnnotationCache {
   public:
    AnnotationCache() = default;
    AnnotationCache(const AnnotationCache& /*other*/) {}
    AnnotationCache& operator=(const AnnotationCache& other);
    ~AnnotationCache() { Clear(); }

    std::optional<std::string_view> Find(std::string_view key) const;
    std::string_view Insert(std::string_view key, std::string value);

   private:
    struct Entry;

    void Clear();

    std::atomic<Entry*> head_ = nullptr;  // Owned.
  };

  std::string_view GetView(Slice slice) const { return {data_.data() + slice.offset, slice.size}; }

  std::string data_;
  Slice key_;
  Slice object_;
  // The metadata, always in protobuf: a part of a protobuf object, or an abridged copy for a JSON
  // object.
  Slice metadata_;
  Slice applied_fields_;  // A protobuf map from field manager to FieldsV1 JSON.
  Slice uid_;
  Slice resource_version_;
  // The tail is the part of the object that RecordCompressor compresses. In a compressed record,
  // its compressed bytes follow `object_` and end `data_`.
  std::shared_ptr<const char[]> dictionary_;
  uint32_t dictionary_bytes_ = 0;
  uint32_t tail_bytes_ = 0;  // The tail's uncompressed size, or zero if the record is uncompressed.
  int64_t generation_ = 0;
  Encoding encoding_ = Encoding::kJson;
  bool is_deleting_ = false;
  mutable AnnotationCache long_annotations_;
};

// Compresses records with a shared dictionary. Objects of one kind are similar, so everything but
// their metadata is compressed against samples of earlier objects. Not thread-safe.
class RecordCompressor {
 public:
  RecordCompressor();
  ~RecordCompressor();

  // Returns an equivalent record. Returns `record` itself if it is null, if compression would save
  // little, or until this compressor has received 256 KiB in total, so that a small cache needs no
  // dictionary.
  RecordPtr Compress(RecordPtr record);

 private:
  class Dictionary;

  size_t total_input_bytes_ = 0;
  std::unique_ptr<Dictionary> dictionary_;
};

}  // namespace trimtab

#endif  // TRIMTAB_WIRE_RECORD_H_
