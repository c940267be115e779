// YAML as kubectl reads it: `yes` is true, `0644` is 420, `12:30` is a string, and anchors and
// merge keys work. JSON is accepted too.

#ifndef TRIMTAB_API_YAML_H_
#define TRIMTAB_API_YAML_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trimtab/api/json.h"

namespace trimtab {

// The maximum number of bytes that alias expansion may add to the input.
inline constexpr size_t kMaxAliasBytes = size_t{64} << 20;

// One document of a YAML stream.
struct YamlDocument {
  Json value;
  int line = 1;  // The document's first line, for error messages.
};

// Returns the non-empty documents of `text`. An error includes the line number.
absl::StatusOr<std::vector<YamlDocument>> ParseYamlDocuments(std::string_view text);

// Returns `documents` with each List replaced by its items.
std::vector<YamlDocument> FlattenLists(std::vector<YamlDocument> documents);

// Returns the single document of `text`, or null if it has none. Fails if it has more.
absl::StatusOr<Json> ParseYaml(std::string_view text);

// Returns a document that any YAML 1.1 or 1.2 parser reads as `value`.
std::string DumpYaml(const Json& value);

}  // namespace trimtab

#endif  // TRIMTAB_API_YAML_H_
