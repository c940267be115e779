#ifndef TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_STATE_MAP_H_
#define TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_STATE_MAP_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "history/hot_loop/loop_rules.h"
#include "trimtab/api/text.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// Holds a hot loop detector's state for at most kMaxLoopKeyCount keys, until each state expires.
// `KeyState` has the members `std::optional<HotLoop> loop` and `absl::Time expiry_time`. A key is
// throttled while its `loop` is set.
//
// Thread-safe. Callbacks run with the lock held. Lookups take no lock while no key is throttled.
template <class KeyState>
class LoopStateMap {
 public:
  // Update removes the expired states at most once per `sweep_interval`.
  explicit LoopStateMap(absl::Duration sweep_interval) : sweep_interval_(sweep_interval) {}

  // Calls `update` with the state of `key`, and removes the state if `update` returns false. If
  // `key` has no state, creates one if `should_create` is true and the map is not full, and
  // otherwise does not call `update`.
  void Update(const std::string& key, absl::Time now, bool should_create,
              absl::FunctionRef<bool(KeyState&)> update) {
    if (!should_create && !has_keys_) return;
    const absl::MutexLock lock(&mutex_);
    RemoveExpiredStates(now);
    if ((!should_create || states_.size() >= kMaxLoopKeyCount) && !states_.contains(key)) return;
    KeyState& state = states_[key];
    const bool was_throttled = state.loop.has_value();
    const bool should_keep = update(state);
    const bool is_throttled = should_keep && state.loop.has_value();
    if (is_throttled != was_throttled) throttled_key_count_ += is_throttled ? 1 : -1;
    if (!should_keep) states_.erase(key);
    has_keys_ = !states_.empty();
  }

  // Calls `visit` with the loop and the expiry time of `key`, if `key` is throttled.
  void VisitLoop(std::string_view key,
                 absl::FunctionRef<void(const HotLoop&, absl::Time& expiry_time)> visit) {
    if (throttled_key_count_ == 0) return;
    const absl::MutexLock lock(&mutex_);
    const auto entry = states_.find(ToAbslStringView(key));
    if (entry == states_.end()) return;
    if (KeyState& state = entry->second; state.loop) visit(*state.loop, state.expiry_time);
  }

  // Returns the delay of the loop of `key`, or nullopt if `key` is not throttled.
  std::optional<absl::Duration> FindLoopDelay(std::string_view key) const {
    if (throttled_key_count_ == 0) return std::nullopt;
    const absl::MutexLock lock(&mutex_);
    const auto entry = states_.find(ToAbslStringView(key));
    if (entry == states_.end()) return std::nullopt;
    return entry->second.loop.transform([](const HotLoop& loop) { return loop.delay; });
  }

  bool IsThrottled(std::string_view key) const { return FindLoopDelay(key).has_value(); }

  // Returns the loops that have not expired at `now`, in unspecified order.
  std::vector<HotLoop> ListLoops(absl::Time now) const {
    std::vector<HotLoop> loops;
    if (throttled_key_count_ == 0) return loops;
    const absl::MutexLock lock(&mutex_);
    for (const auto& [key, state] : states_) {
      if (state.loop && now <= state.expiry_time) loops.push_back(*state.loop);
    }
    return loops;
  }

 private:
  void RemoveExpiredStates(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (now < next_sweep_time_) return;
    next_sweep_time_ = now + sweep_interval_;
    absl::erase_if(states_, [&](const auto& entry) {
      const bool is_expired = now > entry.second.expiry_time;
      if (is_expired && entry.second.loop) --throttled_key_count_;
      return is_expired;
    });
    states_.rehash(0);  // Releases unused capacity.
    has_keys_ = !states_.empty();
  }

  const absl::Duration sweep_interval_;
  // Mirrors `!states_.empty()`, so that Update can return without taking the lock.
  std::atomic<bool> has_keys_ = false;
  std::atomic<int> throttled_key_count_ = 0;
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, KeyState> states_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_sweep_time_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_HOT_LOOP_LOOP_STATE_MAP_H_
