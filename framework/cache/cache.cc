#include "trimtab/cache/cache.h"

#include "trimtab/api/codec.h"
#include "user_callback.h"

namespace trimtab::internal {

std::function<RecordPtr(RecordPtr)> MakeFilterAndTransform(
    const Resource& resource, std::function<bool(const Record&)> filter, const TypeInfo& type,
    Transform transform) {
  if (!filter && !transform) return nullptr;
  return [resource, filter = std::move(filter), &type,
          transform = std::move(transform)](RecordPtr record) -> RecordPtr {
    if (filter && !filter(*record)) return nullptr;
    if (!transform) return record;
    const AnyValue value = MakeAnyValue(type);
    if (!record->Decode(resource, type, value.get()).ok()) return record;
    transform(value.get());
    const bool is_protobuf = record->encoding() == Encoding::kProtobuf && resource.protobuf;
    const absl::StatusOr<RecordPtr> edited_record =
        is_protobuf ? record->WithObject(EncodeProtobuf(type, value.get()), Encoding::kProtobuf)
                    : record->WithObject(EncodeJson(type, value.get()), Encoding::kJson);
    // The store depends on the key, UID and resourceVersion, so a transform that changes one is
    // ignored.
    const bool is_same_object = edited_record.ok() && (*edited_record)->key() == record->key() &&
                                (*edited_record)->uid() == record->uid() &&
                                (*edited_record)->resource_version() == record->resource_version();
    return is_same_object ? *edited_record : record;
  };
}

Informer::IndexFunction MakeIndexFunction(const Resource& resource, const TypeInfo& type,
                                          IndexValuesFunction get_index_values) {
  return
      [resource, &type, get_index_values = std::move(get_index_values)](const RecordPtr& record) {
        const AnyValue value = MakeAnyValue(type);
        return record->Decode(resource, type, value.get()).ok() ? get_index_values(value.get())
                                                                : std::vector<std::string>();
      };
}

}  // namespace trimtab::internal
