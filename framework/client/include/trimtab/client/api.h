// Typed requests for the objects of one kind. Every call contacts the API server; Cache<T> reads
// from memory.
//
//   Api<core::v1::ConfigMap> maps(client);
//   TRIMTAB_RETURN_IF_ERROR(
//       maps.Apply({.metadata = {.name = "web"}, .data = {{"mode", "fast"}}}).status());
//   TRIMTAB_ASSIGN_OR_RETURN(auto web, maps.List({.labels = {{"app", "web"}}}));
//
//   TRIMTAB_ASSIGN_OR_RETURN(Resource widget, discovery.Find("example.com/v1", "Widget"));
//   Api<Object> widgets(client, widget);
//
// Thread-safe. errors.h lists the errors.

#ifndef TRIMTAB_CLIENT_API_H_
#define TRIMTAB_CLIENT_API_H_

#include <string>
#include <utility>
#include <vector>

#include "trimtab/api/codec.h"
#include "trimtab/api/object.h"
#include "trimtab/client/errors.h"
#include "trimtab/client/raw_api.h"
#include "trimtab/wire/record.h"

namespace trimtab {

// A type that holds a complete object, so that writing it back removes no field.
template <class T>
concept WholeObject = KubernetesObject<T> && !std::derived_from<T, PartialObject>;

// The objects that a list request returned.
template <class T>
struct ObjectList {
  std::vector<T> items{};
  std::string resource_version{};
  std::string continue_token{};  // Selects the next page. Empty on the last page.
};

// A typed client for one resource.
template <KubernetesObject T>
class Api {
 public:
  explicit Api(Client client)
    requires TypedObject<T>
      : raw_(std::move(client), GetApiResource<T>()) {}

  Api(Client client, Resource resource)
      : raw_(std::move(client), SelectEncoding<T>(std::move(resource))) {}

  const RawApi& raw() const { return raw_; }

  absl::StatusOr<T> Get(const ObjectKey& key) const { return DecodeResponse(raw_.Get(key)); }

  // Returns all matching objects at one resourceVersion. They are fetched in pages.
  absl::StatusOr<ObjectList<T>> List(const ListOptions& options = {}) const {
    ObjectList<T> list;
    TRIMTAB_ASSIGN_OR_RETURN(list.resource_version, raw_.List(options, MakeItemAppender(list),
                                                              [&] { list.items.clear(); }));
    return list;
  }

  absl::StatusOr<ObjectList<T>> ListPage(const ListOptions& options,
                                         std::string_view continue_token = "") const {
    ObjectList<T> list;
    TRIMTAB_ASSIGN_OR_RETURN(meta::v1::ListMeta page,
                             raw_.ListPage(options, continue_token, MakeItemAppender(list)));
    list.resource_version = std::move(page.resource_version);
    list.continue_token = std::move(page.continue_);
    return list;
  }

  absl::StatusOr<T> Create(const T& object, const WriteOptions& options = {}) const
    requires WholeObject<T>
  {
    return DecodeResponse(raw_.Create(KeyOf(object), T::kType, &object, options));
  }

  // Replaces the object. Returns a Conflict error if its resourceVersion is stale. Fields that T
  // doesn't declare are preserved.
  absl::StatusOr<T> Update(const T& object, const WriteOptions& options = {}) const
    requires WholeObject<T>
  {
    return DecodeResponse(raw_.Update(KeyOf(object), T::kType, &object, options));
  }

  absl::StatusOr<T> UpdateStatus(const T& object) const
    requires WholeObject<T>
  {
    return Update(object, {.subresource = "status"});
  }

  // Reads the object, calls `mutate` and updates it. Repeats all three steps after a conflict.
  absl::StatusOr<T> Edit(const ObjectKey& key, absl::FunctionRef<void(T&)> mutate,
                         const WriteOptions& options = {}) const
    requires WholeObject<T>
  {
    constexpr int kMaxAttempts = 10;
    for (int attempt = 1;; ++attempt) {
      TRIMTAB_ASSIGN_OR_RETURN(T object, Get(key));
      mutate(object);
      absl::StatusOr<T> updated_object = Update(object, options);
      if (attempt == kMaxAttempts || !IsConflict(updated_object.status())) return updated_object;
    }
  }

  // Sends a server-side apply. `configuration` must set every field that the client's field manager
  // should own, and no other. Returns InvalidArgument if it holds an unknown protobuf field, which
  // the JSON body would drop.
  absl::StatusOr<T> Apply(const T& configuration, const WriteOptions& options = {}) const
    requires WholeObject<T>
  {
    TRIMTAB_ASSIGN_OR_RETURN(std::string body,
                             EncodeApplyJson(T::kType, &configuration, options.subresource));
    return Patch(KeyOf(configuration), {Patch::Type::kApply, std::move(body)}, options);
  }

  absl::StatusOr<T> Patch(const ObjectKey& key, trimtab::Patch patch,
                          const WriteOptions& options = {}) const {
    return DecodeResponse(raw_.Patch(key, std::move(patch), options));
  }

  // Requests the deletion of the object. It continues to exist while it has finalizers or a grace
  // period.
  absl::Status Delete(const ObjectKey& key, const DeleteOptions& options = {}) const {
    return raw_.Delete(key, options);
  }

 private:
  absl::StatusOr<T> DecodeResponse(const absl::StatusOr<RawObject>& raw) const {
    if (!raw.ok()) return raw.status();
    T object;
    TRIMTAB_RETURN_IF_ERROR(
        DecodeObject(raw_.resource(), raw->bytes, raw->encoding, T::kType, &object));
    return object;
  }

  auto MakeItemAppender(ObjectList<T>& list) const {
    return [this, &list](std::string_view bytes, Encoding encoding) {
      return DecodeObject(raw_.resource(), bytes, encoding, T::kType, &list.items.emplace_back());
    };
  }

  RawApi raw_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_API_H_
