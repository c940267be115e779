// Finds the boundaries of JSON values without parsing or validating them. It is meant for text from
// an API server, which is split into objects as it arrives and parsed only when read.

#ifndef TRIMTAB_WIRE_JSON_SCAN_H_
#define TRIMTAB_WIRE_JSON_SCAN_H_

#include <cstddef>
#include <optional>
#include <string_view>

namespace trimtab::internal {

class JsonValueScanner {
 public:
  // Returns the size of the value at the start of `text`, or nullopt if it is incomplete. In that
  // case, call again with more text appended; the scan resumes where it stopped.
  std::optional<size_t> Scan(std::string_view text);

 private:
  size_t position_ = 0;
  int depth_ = 0;
  bool is_in_string_ = false;
};

// Drops leading white space, commas and colons.
void SkipJsonSeparators(std::string_view& text);

// The unparsed text of one member of a JSON object.
struct JsonMember {
  std::string_view value;
  std::string_view member_text;  // The text from the name to the end of the value.
};

// Returns the member `name` of the JSON object `text`.
std::optional<JsonMember> FindJsonMember(std::string_view text, std::string_view name);

}  // namespace trimtab::internal

#endif  // TRIMTAB_WIRE_JSON_SCAN_H_
