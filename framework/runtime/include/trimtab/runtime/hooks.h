// The admission and conversion webhooks that a processor declares. The library trimtab::webhook
// serves them.
//
//   absl::Status Check(Admission& admission, const Database& database, const Database* old) {
//     if (old != nullptr && database.spec.size < old->spec.size)
//       return absl::InvalidArgumentError("spec.size can only grow");
//     return absl::OkStatus();
//   }
//
//   processors.For<Database>("database").Validate(Check).Sync(Sync);
//
// Every replica, leader or not, serves webhook requests concurrently. If a hook returns an error or
// throws, the request is denied, and the client receives the error's message.

#ifndef TRIMTAB_RUNTIME_HOOKS_H_
#define TRIMTAB_RUNTIME_HOOKS_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "trimtab/api/codec.h"
#include "trimtab/api/resource.h"

namespace trimtab {

// The attributes of an admission request.
struct Admission {
  std::string operation{};  // CREATE, UPDATE or DELETE.
  std::string user{};
  std::vector<std::string> groups{};
  bool dry_run = false;                 // If true, the hook must have no side effects.
  std::vector<std::string> warnings{};  // The hook may add warnings for the client.
};

// A processor's type-erased hooks for one kind. Each hook may be empty.
struct Hooks {
  // The input and the output of a defaulting handler. Both are encoded from the C++ type, so their
  // difference is exactly what the handler changed.
  struct Edit {
    Json before{};
    Json after{};
  };
  using Converter = std::function<absl::StatusOr<Json>(const Json&)>;
  // The conversions for another API version of the kind. The hub is the API version of `resource`:
  // a conversion between two other versions converts to the hub first.
  struct Version {
    std::string api_version{};
    Converter to_hub{};
    Converter from_hub{};
  };

  bool empty() const { return !validate && !validate_delete && !set_defaults && versions.empty(); }

  std::string name{};  // The name appears in URL paths and webhook names.
  Resource resource{};
  std::function<absl::Status(Admission&, const Json& object, const Json& old)> validate{};
  std::function<absl::Status(Admission&, const Json& old)> validate_delete{};
  std::function<absl::StatusOr<Edit>(Admission&, const Json& object)> set_defaults{};
  std::vector<Version> versions{};
};

// Fills in Hooks from typed handlers.
template <KubernetesObject T>
struct TypedHooks {
  using Validator = std::function<absl::Status(Admission&, const T& object, const T* old)>;
  using DeleteValidator = std::function<absl::Status(Admission&, const T& object)>;
  using Defaulter = std::function<absl::Status(Admission&, T& object)>;
  template <class From, class To>
  using Converter = std::function<absl::StatusOr<To>(const From&)>;

  void Validate(Validator handler) const {
    hooks.validate = [handler = std::move(handler)](Admission& admission, const Json& json,
                                                    const Json& old_json) -> absl::Status {
      TRIMTAB_ASSIGN_OR_RETURN(const T object, FromJson<T>(json.Dump()));
      // If the stored object fails to decode, `handler` gets a null `old`. Returning the error
      // instead would deny the update that repairs the object.
      const absl::StatusOr<T> old = FromJson<T>(old_json.Dump());
      return handler(admission, object, old_json.is_map() && old.ok() ? &*old : nullptr);
    };
  }

  void ValidateDelete(DeleteValidator handler) const {
    hooks.validate_delete = [handler = std::move(handler)](Admission& admission,
                                                           const Json& json) -> absl::Status {
      TRIMTAB_ASSIGN_OR_RETURN(const T object, FromJson<T>(json.Dump()));
      return handler(admission, object);
    };
  }

  void Default(Defaulter handler) const {
    hooks.set_defaults = [handler = std::move(handler)](
                             Admission& admission,
                             const Json& json) -> absl::StatusOr<Hooks::Edit> {
      Hooks::Edit edit;
      TRIMTAB_ASSIGN_OR_RETURN(T object, FromJson<T>(json.Dump()));
      TRIMTAB_ASSIGN_OR_RETURN(edit.before, EncodeForApply(object));
      TRIMTAB_RETURN_IF_ERROR(handler(admission, object));
      TRIMTAB_ASSIGN_OR_RETURN(edit.after, EncodeForApply(object));
      return edit;
    };
  }

  // Adds the conversions between T and its API version Other. The output gets the input's metadata,
  // and the labels and annotations that a conversion function returns are merged into that metadata
  // by key. To remove a label or annotation, a function copies the input's metadata, or the input's
  // map of labels or annotations, and erases the key. A function may be called twice for one
  // object, so it must have no side effects.
  template <TypedObject Other>
  void Converts(Converter<Other, T> to_hub, Converter<T, Other> from_hub) const {
    hooks.versions.push_back({GetApiResource<Other>().api_version(),
                              EraseConverterTypes<Other, T>(std::move(to_hub)),
                              EraseConverterTypes<T, Other>(std::move(from_hub))});
  }

  static absl::StatusOr<Json> EncodeForApply(const T& object) {
    return Json::Parse(EncodeJson(T::kType, &object, {.for_apply = true}));
  }

  // Wraps `convert` in a function from JSON to JSON.
  template <class From, class To>
  static Hooks::Converter EraseConverterTypes(Converter<From, To> convert) {
    return [convert = std::move(convert)](const Json& json) -> absl::StatusOr<Json> {
      TRIMTAB_ASSIGN_OR_RETURN(const From from, FromJson<From>(json.Dump()));
      TRIMTAB_ASSIGN_OR_RETURN(const To to, convert(from));
      return ToJsonValue(to);
    };
  }

  Hooks& hooks;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_HOOKS_H_
