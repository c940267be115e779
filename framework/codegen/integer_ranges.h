// Finds the integers of a CRD's schema that need more than 32 bits. Older servers do not enforce
// `format: int32`, and controller-gen gives that format to a uint32.

#ifndef TRIMTAB_CODEGEN_INTEGER_RANGES_H_
#define TRIMTAB_CODEGEN_INTEGER_RANGES_H_

#include <set>

#include "trimtab/api/json.h"

namespace trimtab::codegen {

// Returns the nodes of `schema` for which a bound, a default, an enum value or an example is
// outside the int32 range, whether declared on the node, on an ancestor, or in an allOf, anyOf or
// oneOf.
std::set<const Json*> FindSchemasBeyondInt32(const Json& schema);

}  // namespace trimtab::codegen

#endif  // TRIMTAB_CODEGEN_INTEGER_RANGES_H_
