#include "transport/no_proxy.h"

#include <arpa/inet.h>

#include <array>
#include <bitset>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/text.h"

namespace trimtab::client_internal {
namespace {

// Returns the address as binary digits, so that a CIDR match is a prefix match. Empty if `text` is
// not an IP address.
std::string ParseAddressBits(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const bool is_ipv6 = text.contains(':');
  std::array<uint8_t, 16> bytes{};
  if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1)
    return "";
  std::string bits;
  for (const uint8_t byte : bytes | std::views::take(is_ipv6 ? 16 : 4))
    bits += std::bitset<8>(byte).to_string();
  return bits;
}

// Returns whether one NO_PROXY `entry` matches the server. `address_bits` is the result of
// ParseAddressBits(host).
bool MatchesEntry(std::string_view entry, std::string_view host, std::string_view address_bits,
                  std::string_view port) {
  if (entry == "*") return true;
  if (const size_t slash = entry.find('/'); slash != std::string_view::npos) {
    const std::string network_bits = ParseAddressBits(entry.substr(0, slash));
    size_t prefix_length = 0;
    return absl::SimpleAtoi(ToAbslStringView(entry.substr(slash + 1)), &prefix_length) &&
           !address_bits.empty() && network_bits.size() == address_bits.size() &&
           address_bits.starts_with(network_bits.substr(0, prefix_length));
  }
  if (ParseAddressBits(entry).empty() && entry.ends_with(StrCat(":", port)))
    entry.remove_suffix(port.size() + 1);
  if (!address_bits.empty()) return ParseAddressBits(entry) == address_bits;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) return host.ends_with(entry);
  return !entry.empty() && (host == entry || host.ends_with(StrCat(".", entry)));
}

}  // namespace

bool IsExemptFromProxy(std::string_view no_proxy, std::string_view host, std::string_view port) {
  const std::string name = absl::AsciiStrToLower(ToAbslStringView(host));
  const std::string address_bits = ParseAddressBits(name);
  for (const absl::string_view entry : absl::StrSplit(ToAbslStringView(no_proxy), ',')) {
    if (MatchesEntry(absl::AsciiStrToLower(absl::StripAsciiWhitespace(entry)), name, address_bits,
                     port))
      return true;
  }
  return false;
}

}  // namespace trimtab::client_internal
