#include "trimtab/api/quantity.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <ostream>
#include <sstream>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

constexpr int kNanoDigitCount = 9;
constexpr int64_t kNanosPerUnit = 1'000'000'000;
constexpr std::array<std::string_view, 10> kDecimalSuffixes = {"n", "u", "m", "",  "k",
                                                               "M", "G", "T", "P", "E"};
constexpr std::array<std::string_view, 7> kBinarySuffixes = {"",   "Ki", "Mi", "Gi",
                                                             "Ti", "Pi", "Ei"};

enum class Notation : uint8_t { kDecimalSuffix, kBinarySuffix, kExponent };

// A parsed quantity, in billionths of a unit.
struct Amount {
  absl::int128 nanos = 0;
  Notation notation = Notation::kDecimalSuffix;
};

std::string_view ConsumeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

void MultiplyBy1024(std::string& digits) {
  int carry = 0;
  for (size_t i = digits.size(); i-- > 0;) {
    carry += (digits[i] - '0') * 1024;
    digits[i] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  if (carry > 0) digits.insert(0, std::to_string(carry));
}

// Returns `digits` × 10^`exponent`, rounded up. Saturates far beyond the range of int64_t units.
absl::int128 ScaleByPowerOfTen(std::string_view digits, int64_t exponent) {
  constexpr int64_t kMaxDigits = 37;
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  if (digits.empty()) return 0;
  const int64_t integer_digit_count = std::ssize(digits) + exponent;
  if (integer_digit_count > kMaxDigits) return absl::Int128Max() / 2;
  absl::int128 value = 0;
  for (int64_t i = 0; i < integer_digit_count; ++i) {
    value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  const bool has_remainder =
      digits.find_first_not_of('0', std::max<int64_t>(integer_digit_count, 0)) !=
      std::string_view::npos;
  return has_remainder ? value + 1 : value;
}

std::optional<Amount> ParseAmount(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  std::string digits(ConsumeDigits(text));
  int64_t exponent = kNanoDigitCount;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    const std::string_view fraction = ConsumeDigits(text);
    digits += fraction;
    exponent -= std::ssize(fraction);
  }
  if (digits.empty()) return std::nullopt;

  Amount amount;
  int32_t written_exponent = 0;
  if (const auto* suffix = std::ranges::find(kDecimalSuffixes, text);
      suffix != kDecimalSuffixes.end()) {
    exponent += 3 * (suffix - kDecimalSuffixes.begin()) - kNanoDigitCount;
  } else if (suffix = std::ranges::find(kBinarySuffixes, text); suffix != kBinarySuffixes.end()) {
    amount.notation = Notation::kBinarySuffix;
    for (auto i = suffix - kBinarySuffixes.begin(); i > 0; --i) MultiplyBy1024(digits);
  } else if (absl::ascii_tolower(text[0]) == 'e' && !text.contains(' ') &&
             absl::SimpleAtoi(ToAbslStringView(text.substr(1)), &written_exponent)) {
    amount.notation = Notation::kExponent;
    exponent += written_exponent;
  } else {
    return std::nullopt;
  }
  amount.nanos = ScaleByPowerOfTen(digits, exponent);
  if (is_negative) amount.nanos = -amount.nanos;
  return amount;
}

// Like ParseAmount, but the empty text of an unset Quantity is zero.
std::optional<Amount> ParseOptionalAmount(const std::string& text) {
  return text.empty() ? Amount() : ParseAmount(text);
}

int64_t ConvertToUnits(const std::string& text, int64_t nanos_per_unit) {
  const absl::int128 nanos = ParseOptionalAmount(text).value_or(Amount()).nanos;
  const absl::int128 rounding_offset = nanos < 0 ? 1 - nanos_per_unit : nanos_per_unit - 1;
  return static_cast<int64_t>(std::clamp<absl::int128>((nanos + rounding_offset) / nanos_per_unit,
                                                       std::numeric_limits<int64_t>::min(),
                                                       std::numeric_limits<int64_t>::max()));
}

// Divides `value` by `base` while there is no remainder, at most `max_count` times. Returns the
// number of divisions.
size_t FactorOutBase(absl::int128& value, int base, size_t max_count) {
  size_t division_count = 0;
  for (; division_count < max_count && value % base == 0; ++division_count) value /= base;
  return division_count;
}

}  // namespace

absl::StatusOr<Quantity> Quantity::Parse(std::string_view text) {
  if (!ParseAmount(text)) {
    return absl::InvalidArgumentError(
        StrCat("\"", text, "\" is not a quantity; expected a value such as 2, 500m, 1.5Gi or 1e3"));
  }
  return Quantity(std::string(text));
}

std::string Quantity::Canonical() const {
  const std::optional<Amount> amount = ParseOptionalAmount(text_);
  if (!amount) return text_;
  if (amount->nanos == 0) return "0";
  absl::int128 value = amount->nanos;
  std::string suffix;
  if (amount->notation == Notation::kBinarySuffix && value % kNanosPerUnit == 0 &&
      std::max(value, -value) >= absl::int128(1024) * kNanosPerUnit) {
    value /= kNanosPerUnit;
    suffix = kBinarySuffixes[FactorOutBase(value, 1024, kBinarySuffixes.size() - 1)];
  } else if (amount->notation == Notation::kExponent) {
    const int exponent =
        3 * static_cast<int>(FactorOutBase(value, 1000, SIZE_MAX)) - kNanoDigitCount;
    if (exponent != 0) suffix = StrCat("e", exponent);
  } else {
    suffix = kDecimalSuffixes[FactorOutBase(value, 1000, kDecimalSuffixes.size() - 1)];
  }
  return (std::ostringstream() << value << suffix).str();
}

int64_t Quantity::Value() const { return ConvertToUnits(text_, kNanosPerUnit); }
int64_t Quantity::MilliValue() const { return ConvertToUnits(text_, kNanosPerUnit / 1000); }

std::partial_ordering Quantity::operator<=>(const Quantity& other) const {
  if (text_ == other.text_) return std::partial_ordering::equivalent;
  const std::optional<Amount> left = ParseOptionalAmount(text_);
  const std::optional<Amount> right = ParseOptionalAmount(other.text_);
  if (!left || !right) return std::partial_ordering::unordered;
  if (left->nanos == right->nanos) return std::partial_ordering::equivalent;
  return left->nanos < right->nanos ? std::partial_ordering::less : std::partial_ordering::greater;
}

std::ostream& operator<<(std::ostream& out, const Quantity& quantity) {
  return out << quantity.text();
}

}  // namespace trimtab
