#ifndef TRIMTAB_API_CODEC_YAML_SCALAR_H_
#define TRIMTAB_API_CODEC_YAML_SCALAR_H_

#include <string_view>

#include "trimtab/api/json.h"

namespace trimtab::codec_internal {

// Resolves an unquoted scalar as kubectl does. Returns a non-finite double for ".inf" and ".nan".
Json ResolvePlainScalar(std::string_view text);

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_YAML_SCALAR_H_
