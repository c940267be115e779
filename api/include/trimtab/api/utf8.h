#ifndef TRIMTAB_API_UTF8_H_
#define TRIMTAB_API_UTF8_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace trimtab {

// Returns `bytes` as valid UTF-8, truncated to `max_bytes` at a character boundary. Replaces each
// invalid byte with "?".
std::string SanitizeUtf8(std::string_view bytes, size_t max_bytes);

}  // namespace trimtab

#endif  // TRIMTAB_API_UTF8_H_
