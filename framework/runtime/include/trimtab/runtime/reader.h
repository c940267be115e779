// Reads from a processor's caches, which include the writes that this process has made.
//
// Only kinds that the processor has declared can be read, so no read starts a watch by accident.
//
// A kind that is declared more than once can have several caches, and Get searches all of them. If
// the kind has a Reads or Watches declaration, List and Find return the objects in those caches,
// plus the children of the object that is being synced. Otherwise, they return the objects in the
// kind's For and Owns caches.
//
// Under --shard, a replica caches only its shard of a For or Owns kind. For such a kind, Get reads
// from the API server on a cache miss, and List and Find fail. The exception is a mapper, which is
// the map function of a Watches: there, List and Find of the For kind return the objects in this
// replica's shard.

#ifndef TRIMTAB_RUNTIME_READER_H_
#define TRIMTAB_RUNTIME_READER_H_

#include <string_view>
#include <vector>

#include "trimtab/api/object.h"
#include "trimtab/cache/informer.h"

namespace trimtab {

namespace runtime_internal {
class Sources;
struct ReaderDependencies;
}  // namespace runtime_internal

class Reader {
 public:
  // The framework constructs readers. `namespace_` is the default for keys without a namespace.
  // `sync` is null in a mapper. `cluster` names the cluster to read, and is empty for the local
  // one.
  Reader(const runtime_internal::Sources& sources, std::string_view namespace_,
         const runtime_internal::ReaderDependencies* sync = nullptr, std::string_view cluster = "")
      : sources_(sources), default_namespace_(namespace_), sync_(sync), cluster_(cluster) {}

  // Gets `name` in the namespace of the object that is being synced or mapped.
  template <TypedObject T>
  Shared<T> Get(const std::convertible_to<std::string_view> auto& name) const {
    return Get<T>({.name = std::string(name)});
  }
  template <TypedObject T>
  Shared<T> Get(const ObjectKey& key) const {
    return RetainObject<T>(GetTypeErased(GetApiResource<T>(), T::kType, key));
  }
  Shared<Object> Get(const Resource& resource, const ObjectKey& key) const {
    return RetainObject<Object>(GetTypeErased(resource, Object::kType, key));
  }

  // Lists all namespaces, unless `query` names one. An object that fails to decode is logged by
  // name and omitted.
  template <TypedObject T>
  absl::StatusOr<SharedList<T>> List(const Query& query = {}) const {
    return internal::CastAll<T>(ListTypeErased(GetApiResource<T>(), T::kType, query));
  }
  absl::StatusOr<SharedList<Object>> List(const Resource& resource, const Query& query = {}) const {
    return internal::CastAll<Object>(ListTypeErased(resource, Object::kType, query));
  }

  // Returns the objects that have `value` in the index named `index`. See ProcessorBuilder::Index.
  template <TypedObject T>
  absl::StatusOr<SharedList<T>> Find(std::string_view index, std::string_view value) const {
    return internal::CastAll<T>(FindTypeErased(GetApiResource<T>(), T::kType, index, value));
  }

  // Works like Find, but returns keys, so that a mapper can return the result directly. An error,
  // such as an unknown `index`, is logged if the caller is a mapper, and fails the sync if the
  // caller is a handler.
  template <TypedObject T>
  std::vector<ObjectKey> FindKeys(std::string_view index, std::string_view value) const {
    return FindKeysTypeErased(GetApiResource<T>(), index, value);
  }

 protected:
  // Returns `object` as a Shared<T>, and keeps it alive as long as this reader. A reference into
  // the object then stays valid even if the caller does not store the Shared<T>.
  template <class T>
  Shared<T> RetainObject(absl::StatusOr<AnyObject> object) const {
    if (object.ok() && (retained_objects_.empty() || retained_objects_.back() != *object))
      retained_objects_.push_back(*object);
    return Shared<T>(std::move(object));
  }

  // Returns `key`, with the default namespace if `resource` is namespaced and `key` has none.
  ObjectKey AddDefaultNamespace(const Resource& resource, ObjectKey key) const;

  std::string_view cluster_name() const { return cluster_; }

 private:
  using SearchFunction = absl::FunctionRef<absl::StatusOr<std::vector<RecordPtr>>(const Informer&)>;

  // Merges the results of `search` over the caches of `resource`, in key order.
  absl::StatusOr<std::vector<RecordPtr>> SearchCaches(const Resource& resource,
                                                      std::string_view cluster,
                                                      SearchFunction search) const;
  absl::StatusOr<std::vector<RecordPtr>> FindRecords(const Resource& resource,
                                                     std::string_view index,
                                                     std::string_view value) const;
  absl::StatusOr<std::vector<AnyObject>> DecodeAll(
      const Resource& resource, const absl::StatusOr<std::vector<RecordPtr>>& records,
      const TypeInfo& type) const;

  // Each XxxTypeErased method implements the public template Xxx.
  std::vector<ObjectKey> FindKeysTypeErased(const Resource& resource, std::string_view index,
                                            std::string_view value) const;
  absl::StatusOr<AnyObject> GetTypeErased(const Resource& resource, const TypeInfo& type,
                                          const ObjectKey& key) const;
  absl::StatusOr<std::vector<AnyObject>> ListTypeErased(const Resource& resource,
                                                        const TypeInfo& type,
                                                        const Query& query) const;
  absl::StatusOr<std::vector<AnyObject>> FindTypeErased(const Resource& resource,
                                                        const TypeInfo& type,
                                                        std::string_view index,
                                                        std::string_view value) const;

  const runtime_internal::Sources& sources_;
  std::string_view default_namespace_;
  const runtime_internal::ReaderDependencies* sync_;  // `sync_` is null in a mapper.
  std::string_view cluster_;
  mutable std::vector<AnyObject> retained_objects_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_READER_H_
