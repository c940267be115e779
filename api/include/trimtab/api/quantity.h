// An amount of a resource, such as "500m" or "1.5Gi".
//
//   Quantity memory = "2048Mi";
//   assert(memory == "2Gi" && memory.Value() == int64_t{2} << 30);
//
// A Quantity preserves its original text, and compares by value.

#ifndef TRIMTAB_API_QUANTITY_H_
#define TRIMTAB_API_QUANTITY_H_

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace trimtab {

class Quantity {
 public:
  static absl::StatusOr<Quantity> Parse(std::string_view text);

  Quantity() = default;
  // These constructors are for literals, and don't validate. Invalid `text` has the value zero and
  // equals only the same text, and the API server rejects it.
  // NOLINTBEGIN(google-explicit-constructor)
  Quantity(const char* text) : text_(text) {}
  Quantity(std::string text) : text_(std::move(text)) {}
  // NOLINTEND(google-explicit-constructor)

  // Returns the original text, which is empty if the quantity is unset.
  const std::string& text() const { return text_; }

  // Returns the canonical form, which the API server stores for built-in kinds: "1.5Gi" becomes
  // "1536Mi".
  std::string Canonical() const;

  // Returns the amount in units, rounded away from zero and clamped to int64_t.
  int64_t Value() const;
  // Like Value, in thousandths of a unit.
  int64_t MilliValue() const;

  bool operator==(const Quantity& other) const { return (*this <=> other) == 0; }
  std::partial_ordering operator<=>(const Quantity& other) const;

 private:
  std::string text_;
};

std::ostream& operator<<(std::ostream& out, const Quantity& quantity);

}  // namespace trimtab

#endif  // TRIMTAB_API_QUANTITY_H_
