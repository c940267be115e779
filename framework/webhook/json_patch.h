#ifndef TRIMTAB_WEBHOOK_JSON_PATCH_H_
#define TRIMTAB_WEBHOOK_JSON_PATCH_H_

#include "trimtab/api/json.h"

namespace trimtab::webhook_internal {

// Returns the JSON Patch (RFC 6902) that applies a handler's change, from `before` to `after`, to
// `original`. `before` is `original` after decoding and encoding as the handler's type; differences
// between those two alone produce no operation.
Json::Array BuildJsonPatch(const Json& original, const Json& before, const Json& after);

}  // namespace trimtab::webhook_internal

#endif  // TRIMTAB_WEBHOOK_JSON_PATCH_H_
