// The JSON encoding of a child, and the annotations that the framework adds to it.

#ifndef TRIMTAB_RUNTIME_OWNED_CHILD_ENCODING_H_
#define TRIMTAB_RUNTIME_OWNED_CHILD_ENCODING_H_

#include "trimtab/runtime/context.h"

namespace trimtab::runtime_internal {

// The annotation on an object in another cluster that names its owner.
inline constexpr char kOwnerAnnotation[] = "trimtab.dev/owner";

// The annotation on a child that names the processor that wrote it. Two processors of one kind have
// the same owners, and must not prune each other's children.
inline constexpr char kProcessorAnnotation[] = "trimtab.dev/processor";

// Returns the JSON to apply for `child`. Returns a terminal error if `child` holds a field that its
// C++ type lacks, since the encoding would drop that field.
absl::StatusOr<Json> EncodeChild(const internal::ObjectRef& child);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_CHILD_ENCODING_H_
