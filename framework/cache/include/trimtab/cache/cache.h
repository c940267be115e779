// Typed reads from an informer. A copyable handle; the informer stops when its last handle is
// destroyed.
//
//   Cache<core::v1::Pod> pods = cluster.Watch<core::v1::Pod>({.labels = {{"app", "web"}}});
//   TRIMTAB_RETURN_IF_ERROR(pods.WaitForSync(cancellation));
//   Shared<core::v1::Pod> pod = pods.Get({"default", "web-0"});
//
//   auto on_node = pods.AddIndex([](const core::v1::Pod& pod) {
//     return std::vector{pod.spec.node_name};
//   });
//   TRIMTAB_ASSIGN_OR_RETURN(auto neighbours, on_node("node-1"));

#ifndef TRIMTAB_CACHE_CACHE_H_
#define TRIMTAB_CACHE_CACHE_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trimtab/api/status.h"
#include "trimtab/cache/informer.h"

namespace trimtab {

template <class T>
struct WatchOptions {
  std::vector<std::string> namespaces{};  // The cluster's namespaces if empty.
  Selector labels{};
  FieldSelector fields{};

  // An informer with a filter or a transform isn't shared. Both run on the I/O thread or on the
  // thread of a write.

  // Keeps only the objects for which this is true.
  std::function<bool(const Record&)> filter{};
  // Edits each object before it is stored, to remove fields that are never read. Modify such an
  // object with a patch: an update from it would remove the same fields on the server.
  std::function<void(T&)> transform{};
};

namespace internal {

using Transform = std::function<void(void*)>;
using IndexValuesFunction = std::function<std::vector<std::string>(const void*)>;

// Combines `filter` and `transform` into a function for InformerOptions::admit, or returns null if
// both are empty. An object that can't be decoded is stored untransformed.
std::function<RecordPtr(RecordPtr)> MakeFilterAndTransform(
    const Resource& resource, std::function<bool(const Record&)> filter, const TypeInfo& type,
    Transform transform);
// Returns an index function that decodes each record as `type`, and passes the object to
// `get_index_values`. An object that can't be decoded is not indexed.
Informer::IndexFunction MakeIndexFunction(const Resource& resource, const TypeInfo& type,
                                          IndexValuesFunction get_index_values);

template <class T>
InformerOptions EraseType(const Resource& resource, WatchOptions<T> options) {
  Transform transform;
  if (options.transform) {
    transform = [edit = std::move(options.transform)](void* value) {
      edit(*static_cast<T*>(value));
    };
  }
  return {
      std::move(options.namespaces), std::move(options.labels), std::move(options.fields),
      MakeFilterAndTransform(resource, std::move(options.filter), T::kType, std::move(transform))};
}

template <class T>
Informer::IndexFunction EraseType(
    const Resource& resource, std::function<std::vector<std::string>(const T&)> get_index_values) {
  return MakeIndexFunction(resource, T::kType,
                           [get_index_values = std::move(get_index_values)](const void* value) {
                             return get_index_values(*static_cast<const T*>(value));
                           });
}

}  // namespace internal

template <KubernetesObject T>
class Cache {
 public:
  using Index = std::function<absl::StatusOr<SharedList<T>>(std::string_view value)>;

  explicit Cache(std::shared_ptr<Informer> informer) : informer_(std::move(informer)) {}

  // Returns the underlying informer, which offers subscriptions and reads of metadata without
  // decoding.
  Informer& informer() const { return *informer_; }

  absl::Status WaitForSync(const Cancellation& cancellation) const {
    return informer_->WaitForSync(cancellation);
  }

  Shared<T> Get(const ObjectKey& key) const {
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record, informer_->Get(key));
    return Decode(record);
  }

  // An object that can't be decoded is logged by name and omitted.
  absl::StatusOr<SharedList<T>> List(const Query& query = {}) const {
    return internal::CastAll<T>(informer_->Decode(informer_->List(query), T::kType));
  }

  Shared<T> Decode(const RecordPtr& record) const {
    return Shared<T>(informer_->Decode(record, T::kType));
  }

  // Indexes each object under the strings that `values` returns for it. The result looks objects up
  // by one such string.
  Index AddIndex(std::function<std::vector<std::string>(const T&)> values) const {
    return [informer = informer_,
            index = informer_->AddIndex(internal::EraseType<T>(
                informer_->resource(), std::move(values)))](std::string_view value) {
      return internal::CastAll<T>(informer->Decode(index(value), T::kType));
    };
  }

 private:
  std::shared_ptr<Informer> informer_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CACHE_CACHE_H_
