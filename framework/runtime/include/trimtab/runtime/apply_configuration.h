// The fields that one field manager declares for one object. Applier writes them.

#ifndef TRIMTAB_RUNTIME_APPLY_CONFIGURATION_H_
#define TRIMTAB_RUNTIME_APPLY_CONFIGURATION_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "trimtab/api/json.h"
#include "trimtab/api/resource.h"

namespace trimtab {

// The annotation that holds the digest of the configuration that was last applied to an object.
inline constexpr std::string_view kIntentAnnotation = "trimtab.dev/intent";

class ApplyConfiguration {
 public:
  // Removes the status and the server-set metadata from `object`, so `object` may be a copy of a
  // live object. `digest_salt` is hashed into digest(), so changing the salt forces an apply even
  // if `object` is unchanged.
  explicit ApplyConfiguration(Json object, std::string_view digest_salt = "");

  // Returns the body of the apply, which includes kIntentAnnotation.
  const Json& object() const { return object_; }
  ObjectKey key() const;

  // Returns the value of kIntentAnnotation. The digest excludes a Secret's values, because a user
  // who may read only the Secret's metadata could otherwise test guesses against it.
  const std::string& digest() const {
    return object_["metadata"]["annotations"][kIntentAnnotation].AsString();
  }

  // Returns a hash of all of object(). The hash is valid only in this process.
  size_t hash() const { return hash_; }

  // Returns a copy whose object() has been passed to `erase`, which removes fields. The copy keeps
  // this configuration's digest.
  ApplyConfiguration Without(absl::FunctionRef<void(Json&)> erase) const;

 private:
  Json object_;
  size_t hash_ = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_APPLY_CONFIGURATION_H_
