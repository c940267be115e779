#include "trimtab/api/utf8.h"

#include <boost/locale/utf.hpp>

namespace trimtab {

std::string SanitizeUtf8(std::string_view bytes, size_t max_bytes) {
  namespace utf = boost::locale::utf;
  std::string text(bytes.substr(0, max_bytes));
  for (size_t offset = 0; offset < text.size();) {
    auto position = bytes.begin() + offset;
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(position, bytes.end()))) {
      text[offset++] = '?';
    } else if (const size_t end_offset = position - bytes.begin(); end_offset <= text.size()) {
      offset = end_offset;
    } else {
      text.resize(offset);
    }
  }
  return text;
}

}  // namespace trimtab
