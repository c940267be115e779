// An object from a cache, or the error from reading it.
//
//   Shared<Secret> secret = ctx.Get<Secret>("password");
//   if (!secret.ok()) return secret.status();
//   Use(secret->data);
//
// The object is immutable and shared with other readers; copy it to change it. Reading a result
// that isn't ok throws absl::BadStatusOrAccess, which fails the sync.
//
// A reference into the object is valid while the result lives, or until the end of the sync if the
// result is from a Context.

#ifndef TRIMTAB_CACHE_SHARED_H_
#define TRIMTAB_CACHE_SHARED_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace trimtab {

using AnyObject = std::shared_ptr<const void>;

template <class T>
class [[nodiscard]] Shared {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Shared(absl::Status error) : object_(std::move(error)) {}
  // NOLINTEND(google-explicit-constructor)
  // If `object` is OK, it must point to a T.
  explicit Shared(absl::StatusOr<AnyObject> object) : object_(std::move(object)) {}

  bool ok() const { return object_.ok(); }
  const absl::Status& status() const { return object_.status(); }

  const T& operator*() const { return *static_cast<const T*>(object_.value().get()); }
  const T* operator->() const { return &**this; }
  // Returns a pointer that shares ownership of the object, and so may outlive this result.
  std::shared_ptr<const T> share() const {
    return std::static_pointer_cast<const T>(object_.value());
  }

 private:
  absl::StatusOr<AnyObject> object_;
};

// Objects from a cache, sorted by key.
template <class T>
using SharedList = std::vector<std::shared_ptr<const T>>;

namespace internal {

template <class T>
absl::StatusOr<SharedList<T>> CastAll(absl::StatusOr<std::vector<AnyObject>> objects) {
  if (!objects.ok()) return objects.status();
  SharedList<T> list;
  list.reserve(objects->size());
  for (AnyObject& object : *objects)
    list.push_back(std::static_pointer_cast<const T>(std::move(object)));
  return list;
}

}  // namespace internal
}  // namespace trimtab

#endif  // TRIMTAB_CACHE_SHARED_H_
