// An integer or a string, such as a port number or name. 80 and "80" are not equal.

#ifndef TRIMTAB_API_INT_OR_STRING_H_
#define TRIMTAB_API_INT_OR_STRING_H_

#include <cstdint>
#include <string>
#include <utility>

namespace trimtab {

class IntOrString {
 public:
  IntOrString() = default;
  // NOLINTBEGIN(google-explicit-constructor): literals convert implicitly.
  IntOrString(int32_t number) : number_(number) {}
  IntOrString(const char* text) : text_(text), is_string_(true) {}
  IntOrString(std::string text) : text_(std::move(text)), is_string_(true) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_string() const { return is_string_; }
  int32_t number() const { return number_; }         // Returns zero for a string.
  const std::string& text() const { return text_; }  // Returns "" for a number.

  bool operator==(const IntOrString&) const = default;

 private:
  std::string text_;
  int32_t number_ = 0;
  bool is_string_ = false;
};

}  // namespace trimtab

#endif  // TRIMTAB_API_INT_OR_STRING_H_
