// Enqueues keys for events from outside the cluster, like controller-runtime's source.Channel.
//
//   Trigger pushes;
//   processors.For<Repository>("repository").On(pushes).Sync(Sync);
//   pushes.Fire({"default", "website"});  // from any thread
//
// Copies of a Trigger share their listeners. Fire does not enqueue a key in a stopped processor,
// which is harmless because a processor syncs every object when it starts.

#ifndef TRIMTAB_RUNTIME_TRIGGER_H_
#define TRIMTAB_RUNTIME_TRIGGER_H_

#include <functional>
#include <memory>

#include "trimtab/cache/informer.h"

namespace trimtab {

class Trigger {
 public:
  Trigger();

  // Enqueues `key` in each running processor that is declared with On(*this).
  void Fire(const ObjectKey& key) const;
  // Enqueues `key` because of `change`, which an event handler of `informer` received. `trimtab
  // why` then shows the changed object and fields as the trigger of the sync.
  void Fire(const ObjectKey& key, const Informer& informer, const Change& change) const;

  // The informer and the change are null if Fire was called with only a key.
  using Listener = std::function<void(const ObjectKey&, const Informer*, const Change*)>;
  // Calls `listener` on each Fire, until the returned Subscription is destroyed.
  [[nodiscard]] Subscription Connect(Listener listener) const;

 private:
  struct Listeners;
  std::shared_ptr<Listeners> listeners_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_TRIGGER_H_
