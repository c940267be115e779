#ifndef TRIMTAB_RUNTIME_HISTORY_OWNERSHIP_CHANGES_H_
#define TRIMTAB_RUNTIME_HISTORY_OWNERSHIP_CHANGES_H_

#include "trimtab/wire/field_changes.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

// Infers which fields outside the metadata changed between `before` and `after`, for a
// metadata-only watch, whose events do not contain those fields. A field manager that changes a
// field takes ownership of it, so the change is visible in managedFields. Adds to `changes` each
// field that a Trimtab field manager lost or gained, as a path such as
// "spec.containers[name=web].image". `wire` is the encoded form of `after`, including its
// managedFields.
void AddOwnershipChanges(const Record& before, const Record& after, std::string_view wire,
                         FieldChanges& changes);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_OWNERSHIP_CHANGES_H_
