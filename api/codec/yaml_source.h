// Decodes the input of yaml-cpp, and works around the yaml-cpp bugs that need the source text.

#ifndef TRIMTAB_API_CODEC_YAML_SOURCE_H_
#define TRIMTAB_API_CODEC_YAML_SOURCE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace trimtab::codec_internal {

// Returns `bytes` as UTF-8 without a byte-order mark. As in kubectl, only a byte-order mark selects
// UTF-16.
absl::StatusOr<std::string> DecodeYamlSource(std::string_view bytes);

// Whether yaml-cpp's `value` for the scalar node that starts `source` lacks its last newline.
// yaml-cpp drops one from a folded scalar with keep chomping (`>+`) that ends in blank lines.
bool IsMissingTrailingNewline(std::string_view source, std::string_view value);

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_YAML_SOURCE_H_
