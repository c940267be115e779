#include "trimtab/resolver/discoverer.h"

#include <utility>

#include "trimtab/api/text.h"
#include "trimtab/base/url.h"

namespace trimtab {
namespace {

class FixedAddressDiscoverer final : public Discoverer {
 public:
  explicit FixedAddressDiscoverer(std::vector<Address> addresses)
      : addresses_(std::move(addresses)) {}

  absl::Status Discover(const Cancellation& cancellation, const Emit& emit) override {
    emit({1, addresses_});
    return cancellation.Sleep(absl::InfiniteDuration());
  }

 private:
  const std::vector<Address> addresses_;
};

}  // namespace

std::string Address::ToString() const { return StrCat(internal::FormatUrlHost(host), ":", port); }

std::vector<Address> SortAndDeduplicateAddresses(std::vector<Address> addresses) {
  std::map<std::string, Address> addresses_by_text;
  for (Address& address : addresses)
    addresses_by_text.try_emplace(address.ToString(), std::move(address));
  addresses.clear();
  for (auto& [text, address] : addresses_by_text) addresses.push_back(std::move(address));
  return addresses;
}

std::unique_ptr<Discoverer> StaticDiscoverer(std::vector<Address> addresses) {
  return std::make_unique<FixedAddressDiscoverer>(std::move(addresses));
}

}  // namespace trimtab
