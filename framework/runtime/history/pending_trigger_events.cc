#include "history/pending_trigger_events.h"

#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxEventCountPerSync = 8;
constexpr size_t kMaxTotalEventCount = 16384;
constexpr size_t kMaxDiffInputBytes = size_t{1} << 20;

// Returns the approximate memory that `event.diff_input` retains: the watch event's bytes, and two
// versions of the object.
size_t EstimateDiffInputBytes(const TriggerEvent& event) {
  const auto& diff_input = event.diff_input;
  return diff_input == nullptr ? 0 : diff_input->wire.capacity() + 2 * diff_input->latest->size();
}

}  // namespace

void PendingTriggerEvents::Add(std::string_view key, TriggerEvent event) {
  if (diff_input_bytes_ + EstimateDiffInputBytes(event) > kMaxDiffInputBytes) event.ComputeDiff();
  const absl::MutexLock lock(&mutex_);
  has_events_ = true;
  TriggerEvents& events = events_by_key_hash_[absl::HashOf(ToAbslStringView(key))];
  if (events.recorded.size() < kMaxEventCountPerSync && event_count_ < kMaxTotalEventCount) {
    diff_input_bytes_ += EstimateDiffInputBytes(event);
    events.recorded.push_back(std::move(event));
    ++event_count_;
  } else if (events.dropped_count < INT32_MAX) {
    ++events.dropped_count;
  }
}

TriggerEvents PendingTriggerEvents::Extract(const std::string& key) {
  if (!has_events_) return {};
  const absl::MutexLock lock(&mutex_);
  auto node = events_by_key_hash_.extract(absl::HashOf(ToAbslStringView(key)));
  has_events_ = !events_by_key_hash_.empty();
  if (node.empty()) return {};
  event_count_ -= node.mapped().recorded.size();
  for (const TriggerEvent& event : node.mapped().recorded)
    diff_input_bytes_ -= EstimateDiffInputBytes(event);
  return std::move(node.mapped());
}

}  // namespace trimtab::runtime_internal
