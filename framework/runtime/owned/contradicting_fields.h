// An apply keeps the fields that it does not declare, and those can make the merged object invalid:
// a defaulted rollingUpdate beside `type: Recreate`, a second member of a union, or a list item
// whose merge key was edited.

#ifndef TRIMTAB_RUNTIME_OWNED_CONTRADICTING_FIELDS_H_
#define TRIMTAB_RUNTIME_OWNED_CONTRADICTING_FIELDS_H_

#include <vector>

#include "owned/managed_fields.h"
#include "trimtab/client/raw_api.h"
#include "trimtab/runtime/apply_configuration.h"

namespace trimtab::runtime_internal {

struct ContradictingFields {
  std::vector<FieldPath> paths;
  // The merged object without the fields at `paths`.
  RawObject dry_run_result;
};

// Finds a minimal set of undeclared fields of `live` whose removal makes the server accept the
// merged object. It considers only the fields at or beside the paths that `rejection` names, and
// sends only dry runs. Returns `rejection` if there is no such set.
absl::StatusOr<ContradictingFields> FindContradictingFields(const RawApi& api,
                                                            const ApplyConfiguration& configuration,
                                                            const Json& live,
                                                            const ManagedFields& managed_fields,
                                                            const absl::Status& rejection);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_CONTRADICTING_FIELDS_H_
