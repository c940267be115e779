#ifndef TRIMTAB_CACHE_REFLECTOR_SET_H_
#define TRIMTAB_CACHE_REFLECTOR_SET_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "reflector.h"

namespace trimtab::cache_internal {

// An informer's reflectors: one for all namespaces, one for each configured namespace, or one for
// each Namespace that another informer currently holds. Thread-safe.
class ReflectorSet {
 public:
  using ByNamespace = std::map<std::string, std::shared_ptr<Reflector>, std::less<>>;

  // `shared_state` must outlive the set.
  explicit ReflectorSet(const Reflector::SharedState& shared_state);
  ~ReflectorSet();

  // Returns the reflector that watches `namespace_`, or null if there is none.
  std::shared_ptr<Reflector> Find(std::string_view namespace_) const;
  std::shared_ptr<const ByNamespace> All() const;

  // Whether the set of namespaces to watch has been determined.
  bool are_namespaces_known() const { return are_namespaces_known_; }
  absl::Status WaitForNamespaces(const Cancellation& cancellation);

 private:
  EventLoop& loop() const { return shared_state_.client.transport().loop(); }

  // Calls SetNamespaces with the Namespaces that `namespaces_from` holds. I/O thread only.
  void SyncNamespaces();
  // Starts and closes reflectors to match `namespaces`, and reports the objects of a removed
  // namespace as deleted. I/O thread only.
  void SetNamespaces(const std::vector<std::string>& namespaces);

  const Reflector::SharedState& shared_state_;
  std::atomic<bool> are_namespaces_known_ = false;
  mutable absl::Mutex mutex_;
  std::shared_ptr<const ByNamespace> reflectors_ ABSL_GUARDED_BY(mutex_) =
      std::make_shared<ByNamespace>();
  EventLoop::Id namespace_sync_timer_ = 0;
  std::vector<Subscription> subscriptions_;
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_REFLECTOR_SET_H_
