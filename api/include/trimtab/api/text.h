// String helpers. Trimtab's API uses std::string_view; distributions build Abseil with a
// string_view type of its own, and these functions convert between the two.

#ifndef TRIMTAB_API_TEXT_H_
#define TRIMTAB_API_TEXT_H_

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace trimtab {

constexpr absl::string_view ToAbslStringView(std::string_view text) {
  return {text.data(), text.size()};
}
constexpr std::string_view ToStdStringView(absl::string_view text) {
  return {text.data(), text.size()};
}

namespace internal {

template <class T>
decltype(auto) ToStrCatArgument(const T& piece) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    return ToAbslStringView(piece);
  } else {
    return (piece);
  }
}

}  // namespace internal

// Like absl::StrCat, but also accepts std::string_view. If argument-dependent lookup also finds
// absl::StrCat, this overload is the better match, because it converts no argument.
template <class... Pieces>
std::string StrCat(const Pieces&... pieces) {
  return absl::StrCat(internal::ToStrCatArgument(pieces)...);
}

}  // namespace trimtab

#endif  // TRIMTAB_API_TEXT_H_
