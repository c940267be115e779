// Decodes a body's Content-Encoding, with a limit on the output.

#ifndef TRIMTAB_PROXY_CONTENT_CODING_H_
#define TRIMTAB_PROXY_CONTENT_CODING_H_

#include <optional>
#include <string>
#include <string_view>

#include "message_reader.h"

namespace trimtab::proxy_internal {

// Returns the content codings of `head` in the order applied: lower case, comma-separated, and
// without `identity`.
std::string GetContentCodings(const MessageHead& head);

struct DecodedContent {
  std::string data;
  bool is_truncated = false;  // `data` is only a prefix of the content.
};

// Decodes at most `max_bytes` of `body`, which is only a prefix if `is_truncated`. Returns nothing
// if `body` is invalid, if a coding is not gzip or deflate, or if `coding_list` has more than two
// codings.
std::optional<DecodedContent> DecodeContent(const std::string& coding_list, std::string_view body,
                                            bool is_truncated, size_t max_bytes);

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_CONTENT_CODING_H_
