// Links each write to the syncs that it triggers, across the processors of a ProcessorMap.
// HotLoopDetector uses the resulting chains to find keys that trigger each other.

#ifndef TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_CAUSAL_CHAIN_H_
#define TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_CAUSAL_CHAIN_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "containers/generational_map.h"
#include "history/trigger_event.h"

namespace trimtab::runtime_internal {

// Summarizes a sequence of syncs in which each sync was triggered only by a write of the previous
// sync. A change by any other client ends the chain. Immutable.
struct CausalChain {
  // A key whose syncs are part of the chain.
  struct Participant {
    // The name has the form "PROCESSOR KEY".
    std::string name{};
    // The number of times that another participant's sync has triggered this participant, counting
    // its first sync in the chain.
    int iteration_count = 0;
    absl::Time first_iteration_time{};
  };

  // The participant of the most recent sync is last.
  std::vector<Participant> participants{};
  // The object and field whose change triggered the most recent sync.
  std::string trigger_object{};
  std::string trigger_field{};
  // Whether the most recent sync was triggered by a write of the same key.
  bool is_self_triggered = false;
};

// Maps each recently written object to the chain of the sync that wrote it. Thread-safe.
class CausalChainIndex {
 public:
  using ChainPtr = std::shared_ptr<const CausalChain>;

  // Returns the chain that ends with a sync of `participant_name`, which `triggers` enqueued. If
  // recent writes caused all of `triggers`, the result continues the longest chain among those
  // writes. Otherwise the result is a new chain. Call ComputeDiff on `triggers` first.
  ChainPtr ExtendChain(std::string participant_name, const TriggerEvents& triggers,
                       absl::Time now) const;

  // Records that the last sync of `chain` wrote `object`. Call it as soon as the write has
  // succeeded, because the sync that the write triggers can start immediately.
  void RecordWrite(std::string_view object, ChainPtr chain, absl::Time now);

 private:
  // Returns null unless a sync has recently written `object`.
  ChainPtr FindChain(std::string_view object) const;

  mutable absl::Mutex mutex_;
  GenerationalMap<ChainPtr> chains_by_object_hash_ ABSL_GUARDED_BY(mutex_);
  // The time at which `chains_by_object_hash_` starts its next generation, which expires old
  // entries.
  absl::Time rotation_time_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_CAUSAL_CHAIN_H_
