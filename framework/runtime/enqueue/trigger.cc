#include "trimtab/runtime/trigger.h"

#include <list>

namespace trimtab {

struct Trigger::Listeners {
  absl::Mutex mutex;
  std::list<Listener> list ABSL_GUARDED_BY(mutex);
};

Trigger::Trigger() : listeners_(std::make_shared<Listeners>()) {}

void Trigger::Fire(const ObjectKey& key) const {
  const absl::ReaderMutexLock lock(&listeners_->mutex);
  for (const auto& listener : listeners_->list) listener(key, nullptr, nullptr);
}

void Trigger::Fire(const ObjectKey& key, const Informer& informer, const Change& change) const {
  const absl::ReaderMutexLock lock(&listeners_->mutex);
  for (const auto& listener : listeners_->list) listener(key, &informer, &change);
}

Subscription Trigger::Connect(Listener listener) const {
  const absl::MutexLock lock(&listeners_->mutex);
  const auto position = listeners_->list.insert(listeners_->list.end(), std::move(listener));
  return {listeners_.get(), [listeners = listeners_, position](void*) {
            const absl::MutexLock erase_lock(&listeners->mutex);
            listeners->list.erase(position);
          }};
}

}  // namespace trimtab
