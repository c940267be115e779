// Caches a Discoverer's latest addresses and notifies subscribers of changes.
//
//   Resolver resolver(EndpointSliceDiscoverer(client, {"orders", "shop", "grpc"}));
//   const auto subscription = resolver.Subscribe([](const ResolutionPtr& now) {
//     for (const Address& address : now->addresses) LogInfo(address.ToString());
//   });
//
// A slow subscriber skips to the latest state and does not block other subscribers. Thread-safe.

#ifndef TRIMTAB_RESOLVER_RESOLVER_H_
#define TRIMTAB_RESOLVER_RESOLVER_H_

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "trimtab/resolver/discoverer.h"

namespace trimtab {

// An immutable state of a Resolver: the latest addresses and the discoverer's error.
struct Resolution {
  // Whether the discoverer has emitted a snapshot.
  bool known() const { return version.has_value(); }
  // Whether the discoverer has reported that there are no addresses.
  bool empty() const { return known() && addresses.empty(); }
  bool stale() const { return known() && !failure.ok(); }  // The addresses may be out of date.

  std::optional<int64_t> version{};  // The snapshot's version. Unset until the first snapshot.
  std::vector<Address> addresses{};  // Sorted by ToString(), without duplicates.
  absl::Status failure{};            // The discoverer's last error, until it emits again.
};

using ResolutionPtr = std::shared_ptr<const Resolution>;  // Never null.

struct ResolverOptions {
  // The exponential backoff before a failed discoverer is restarted, plus up to 50% jitter.
  absl::Duration first_backoff = absl::Milliseconds(200);
  absl::Duration max_backoff = absl::Seconds(10);
};

class Resolver {
 public:
  // Runs `discoverer` on a dedicated thread.
  explicit Resolver(std::unique_ptr<Discoverer> discoverer, ResolverOptions options = {});
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  ResolutionPtr Latest() const;

  // Calls `callback` on the calling thread with the current Resolution, even before the first
  // snapshot, and then with each change. Returns OK when `callback` returns false, the status of
  // `cancellation` if it is cancelled, or FailedPrecondition after Close.
  absl::Status Watch(const Cancellation& cancellation,
                     const std::function<bool(const ResolutionPtr&)>& callback) const;

  // Blocks until the discoverer has emitted a snapshot, and returns the current Resolution. An
  // error includes the discoverer's last failure.
  absl::StatusOr<ResolutionPtr> AwaitKnown(const Cancellation& cancellation) const;

  // Calls `callback` with the current state before returning, and then with each change on a
  // dedicated thread, until the returned handle is destroyed. Destroying the handle waits for a
  // running call, unless the callback itself destroys the handle.
  [[nodiscard]] std::shared_ptr<void> Subscribe(
      std::function<void(const ResolutionPtr&)> callback) const;

  // Stops the discoverer and ends all watches. Latest() then returns the last addresses, with
  // stale() true.
  void Close();

 private:
  class State;
  const std::shared_ptr<State> state_;
  std::jthread thread_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RESOLVER_RESOLVER_H_
