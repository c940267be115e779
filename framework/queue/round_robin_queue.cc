#include "round_robin_queue.h"

#include "trimtab/api/key_namespace.h"
#include "trimtab/api/text.h"

namespace trimtab::queue_internal {

void RoundRobinQueue::Push(std::string_view key, ListNode& item) {
  const absl::string_view name = ToAbslStringView(internal::GetKeyNamespace(key));
  if (last_pushed_ == nullptr || last_pushed_->name != ToStdStringView(name)) {
    auto& [stored_name, queue] = *queues_by_namespace_.try_emplace(name).first;
    queue.name = stored_name;
    last_pushed_ = &queue;
  }
  if (last_pushed_->items.empty()) active_queues_.PushBack(*last_pushed_);
  last_pushed_->items.PushBack(item);
}

void RoundRobinQueue::Remove(std::string_view key, ListNode& item) {
  item.Unlink();
  DeactivateIfEmpty(queues_by_namespace_.at(ToAbslStringView(internal::GetKeyNamespace(key))));
}

ListNode& RoundRobinQueue::Peek() { return GetNextQueue().items.next(); }

ListNode& RoundRobinQueue::Pop() {
  NamespaceQueue& queue = GetNextQueue();
  if (last_popped_ != nullptr) active_queues_.PushBack(*last_popped_);
  last_popped_ = &queue;
  ListNode& item = queue.items.next();
  item.Unlink();
  DeactivateIfEmpty(queue);
  return item;
}

RoundRobinQueue::NamespaceQueue& RoundRobinQueue::GetNextQueue() {
  ListNode& first = active_queues_.next();
  return static_cast<NamespaceQueue&>(
      &first == last_popped_ && &first.next() != &active_queues_ ? first.next() : first);
}

void RoundRobinQueue::DeactivateIfEmpty(NamespaceQueue& queue) {
  if (!queue.items.empty()) return;
  if (last_popped_ == &queue) last_popped_ = nullptr;
  queue.Unlink();
  constexpr size_t kMaxCachedQueues = 64;
  if (queues_by_namespace_.size() <= kMaxCachedQueues) return;
  if (last_pushed_ == &queue) last_pushed_ = nullptr;
  queues_by_namespace_.erase(queues_by_namespace_.find(ToAbslStringView(queue.name)));
}

}  // namespace trimtab::queue_internal
