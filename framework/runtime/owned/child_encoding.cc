#include "owned/child_encoding.h"

namespace trimtab::runtime_internal {

absl::StatusOr<Json> EncodeChild(const internal::ObjectRef& child) {
  const absl::StatusOr<std::string> text = EncodeApplyJson(child.type, child.value);
  if (!text.ok()) return Terminal(text.status());
  TRIMTAB_ASSIGN_OR_RETURN(Json object, Json::Parse(*text));
  // A C++ type cannot distinguish an empty list from an unset one. RBAC `rules` and `subjects`
  // grant permissions, so they are declared even if empty, and the apply removes items that others
  // add.
  const KindInfo* kind = child.type.kind;
  if (kind != nullptr && kind->group == "rbac.authorization.k8s.io" &&
      !object.contains("aggregationRule"))
    object.Mutable(object.contains("roleRef") ? "subjects" : "rules").MutableArray();
  return object;
}

}  // namespace trimtab::runtime_internal
