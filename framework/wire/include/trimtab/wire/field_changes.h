// Determines which fields of an object an update changed, and which field manager changed them. The
// comparison works on encoded bytes and descends only where they differ, so it is cheap enough for
// every event. The result never contains a field's value.

#ifndef TRIMTAB_WIRE_FIELD_CHANGES_H_
#define TRIMTAB_WIRE_FIELD_CHANGES_H_

#include <string>
#include <string_view>
#include <vector>

#include "trimtab/api/model.h"

namespace trimtab {

struct FieldChanges {
  static constexpr size_t kMaxPaths = 8;

  // The changed fields, such as "spec.containers[0].image" or "metadata.labels[example.com/tier]".
  // Fields that the server maintains are omitted.
  std::vector<std::string> paths{};
  bool is_truncated = false;  // Whether `paths` was truncated to kMaxPaths.

  // The field manager that made the change. Empty if the change only removed fields, which
  // managedFields doesn't record.
  std::string manager{};
};

// Compares two encoded versions of an object. `after_with_managed_fields` supplies the field
// manager, and may be the same view as `after`. `type` is needed for protobuf only. Malformed input
// yields fewer paths.
FieldChanges CompareFields(const TypeInfo& type, Encoding encoding, std::string_view before,
                           std::string_view after, std::string_view after_with_managed_fields);

}  // namespace trimtab

#endif  // TRIMTAB_WIRE_FIELD_CHANGES_H_
