#include "trimtab/resolver/pickers.h"

#include "trimtab/api/text.h"

namespace trimtab {
namespace {

absl::Status MakeNoAddressError(const Resolution& resolution) {
  return absl::UnavailableError(
      StrCat(resolution.known() ? "there is no live address" : "the addresses are not known yet",
             resolution.failure.ok() ? "" : ": ", resolution.failure.message()));
}

constexpr uint64_t kFnvOffsetBasis = 0xcbf29ce484222325;
constexpr uint64_t kFnvPrime = 0x100000001b3;

// Returns the FNV-1a `hash` updated with `text`. Every process must compute the same hash, but
// absl::Hash differs between processes, and std::hash between standard libraries.
uint64_t UpdateFnv1aHash(uint64_t hash, std::string_view text) {
  for (const unsigned char c : text) hash = (hash ^ c) * kFnvPrime;
  return hash;
}

// Mixes the bits of `hash` with the SplitMix64 finalizer. Addresses differ in only a few bits, so
// their unmixed hashes would distribute keys unevenly.
uint64_t FinalizeHash(uint64_t hash) {
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

}  // namespace

absl::StatusOr<AddressPtr> RoundRobin::Pick(const ResolutionPtr& resolution) {
  const std::vector<Address>& addresses = resolution->addresses;
  if (addresses.empty()) return MakeNoAddressError(*resolution);
  const size_t pick_index = pick_count_.fetch_add(1, std::memory_order_relaxed);
  return AddressPtr(resolution, &addresses[pick_index % addresses.size()]);
}

// Rendezvous hashing: picks the address with the highest hash of key and address.
absl::StatusOr<AddressPtr> PickByKey(const ResolutionPtr& resolution, std::string_view key) {
  if (resolution->addresses.empty()) return MakeNoAddressError(*resolution);
  const uint64_t seed = FinalizeHash(UpdateFnv1aHash(kFnvOffsetBasis, key));
  const Address* best_address = nullptr;
  uint64_t best_score = 0;
  for (const Address& address : resolution->addresses) {
    const uint64_t score =
        FinalizeHash(FinalizeHash(UpdateFnv1aHash(seed, address.host)) + address.port);
    if (score < best_score) continue;
    best_address = &address;
    best_score = score;
  }
  return AddressPtr(resolution, best_address);
}

}  // namespace trimtab
