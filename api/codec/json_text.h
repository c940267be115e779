// Reading and writing JSON text, shared by Json and the typed codec.

#ifndef TRIMTAB_API_CODEC_JSON_TEXT_H_
#define TRIMTAB_API_CODEC_JSON_TEXT_H_

#include <simdjson.h>

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "trimtab/api/json.h"

namespace trimtab::codec_internal {

// Parses `text` and calls `callback` with the root element, which is valid only during the call.
// `callback` must not parse JSON, because the parser is shared within the thread.
absl::Status VisitParsedJson(std::string_view text,
                             absl::FunctionRef<absl::Status(simdjson::dom::element)> callback);

Json ConvertToJson(simdjson::dom::element element);

void AppendDouble(double value, std::string& out);
void AppendJson(const Json& value, std::string& out);

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_JSON_TEXT_H_
