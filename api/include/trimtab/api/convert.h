#ifndef TRIMTAB_API_CONVERT_H_
#define TRIMTAB_API_CONVERT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace trimtab {

// The file formats of a manifest.
enum class Format : uint8_t { kJson, kYaml, kProtobuf };

// Converts the manifest `input`, which may be in any Format, to `format`. Built-in kinds are
// decoded into their types, which validates them; other kinds are passed through. In JSON, multiple
// objects become a List. Fails if the conversion would drop a field.
absl::StatusOr<std::string> ConvertManifest(std::string_view input, Format format);

}  // namespace trimtab

#endif  // TRIMTAB_API_CONVERT_H_
