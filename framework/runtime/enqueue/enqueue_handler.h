#ifndef TRIMTAB_RUNTIME_ENQUEUE_ENQUEUE_HANDLER_H_
#define TRIMTAB_RUNTIME_ENQUEUE_ENQUEUE_HANDLER_H_

#include <string>
#include <vector>

#include "enqueue/sync_preconditions.h"
#include "processor/processor_state.h"

namespace trimtab::runtime_internal {

// Maps a processor's watch events and triggers to keys and enqueues them, until it is destroyed.
class EnqueueHandler {
 public:
  // Subscribes to the informers and triggers of `processor`, which enqueues every cached object.
  // The arguments must outlive this object.
  EnqueueHandler(ProcessorState& processor, SyncPreconditions& preconditions, WorkQueue& queue);

 private:
  using Keys = std::vector<std::string>;

  void HandleChange(const Sources::Source& source, const Change& change);
  // Handles a change to an object of the For kind.
  void HandlePrimaryChange(const Sources::Source& source, const Change& change);
  // Handles a Trigger::Fire call. `informer` and `change` are null unless a watch event caused it.
  void HandleTrigger(const ObjectKey& object_key, const Informer* informer, const Change* change);
  // Appends the keys that the mapper of a Watches `source` returns for `record`.
  void AppendMappedKeys(const Sources::Source& source, const RecordPtr& record, Keys& keys);
  std::string MakeQueueKey(ObjectKey key) const;
  // Returns the description of `change` for the sync history, hot-loop detection and tracing.
  TriggerEvent MakeTriggerEvent(const Sources::Source& source, const Change& change) const;
  TriggerEvent MakeTriggerEvent(const Informer& informer, const TypeInfo& type,
                                std::string_view cluster, bool is_child,
                                const Change& change) const;
  // Adds `key` to the queue, after a delay if it is in a hot loop, and saves `event` for its sync.
  void Enqueue(std::string_view key, Cause cause, TriggerEvent event);

  ProcessorState& processor_;
  SyncPreconditions& preconditions_;
  WorkQueue& queue_;
  const bool should_record_trigger_events_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_ENQUEUE_ENQUEUE_HANDLER_H_
