// The source of a Resolver's addresses.
//
//   Resolver resolver(StaticDiscoverer({{.host = "10.0.0.1", .port = 8080}}));

#ifndef TRIMTAB_RESOLVER_DISCOVERER_H_
#define TRIMTAB_RESOLVER_DISCOVERER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "trimtab/base/cancellation.h"

namespace trimtab {

// The host and port of one backend, with attributes such as its pod and zone.
struct Address {
  bool operator==(const Address&) const = default;

  std::string ToString() const;  // "10.0.0.1:80" or "[fd00::1]:80"

  std::string host{};  // Without brackets.
  int port = 0;
  std::map<std::string, std::string> attributes{};
};

// Sorts `addresses` by ToString(), and keeps the first of each group of duplicates.
std::vector<Address> SortAndDeduplicateAddresses(std::vector<Address> addresses);

// The complete set of addresses at one point in time.
struct AddressSnapshot {
  int64_t version = 0;  // Increases with each change, also across calls to Discover.
  std::vector<Address> addresses{};
};

// Produces address snapshots for a Resolver.
class Discoverer {
 public:
  using Emit = std::function<void(AddressSnapshot)>;

  virtual ~Discoverer() = default;

  // Calls `emit` with the current snapshot and then with each new one, until it is cancelled or
  // fails. `emit` may be called from any thread until Discover returns. The Resolver calls Discover
  // again after a failure.
  virtual absl::Status Discover(const Cancellation& cancellation, const Emit& emit) = 0;
};

// Returns a discoverer that always reports `addresses`.
std::unique_ptr<Discoverer> StaticDiscoverer(std::vector<Address> addresses);

}  // namespace trimtab

#endif  // TRIMTAB_RESOLVER_DISCOVERER_H_
