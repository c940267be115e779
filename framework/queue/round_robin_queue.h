// Orders the ready keys of one priority: round-robin across namespaces, and FIFO within a
// namespace. Not thread-safe.

#ifndef TRIMTAB_QUEUE_ROUND_ROBIN_QUEUE_H_
#define TRIMTAB_QUEUE_ROUND_ROBIN_QUEUE_H_

#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"

namespace trimtab::queue_internal {

// A node of an intrusive circular list. An unlinked node also serves as the sentinel of an empty
// list.
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;

  bool empty() const { return next_ == this; }
  ListNode& next() const { return *next_; }

  void Unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = previous_ = this;
  }

  void PushBack(ListNode& node) {
    node.Unlink();
    node.previous_ = previous_;
    node.next_ = this;
    previous_ = previous_->next_ = &node;
  }

 private:
  ListNode* next_ = this;
  ListNode* previous_ = this;
};

class RoundRobinQueue {
 public:
  bool empty() const { return active_queues_.empty(); }

  void Push(std::string_view key, ListNode& item);
  void Remove(std::string_view key, ListNode& item);

  // Peek and Pop require a non-empty queue.
  ListNode& Peek();
  ListNode& Pop();

 private:
  struct NamespaceQueue : ListNode {
    ListNode items;
    std::string_view name;
  };

  // Returns the queue that the next Pop serves.
  NamespaceQueue& GetNextQueue();
  // Removes `queue` from `active_queues_` if it is empty. This may destroy `queue`.
  void DeactivateIfEmpty(NamespaceQueue& queue);

  absl::node_hash_map<std::string, NamespaceQueue> queues_by_namespace_;
  ListNode active_queues_;  // The non-empty queues, in round-robin order.
  // The queue of the last Pop moves to the back only at the next Pop, so a namespace that becomes
  // active in between is served before it.
  NamespaceQueue* last_popped_ = nullptr;
  NamespaceQueue* last_pushed_ = nullptr;  // Avoids a map lookup for consecutive pushes.
};

}  // namespace trimtab::queue_internal

#endif  // TRIMTAB_QUEUE_ROUND_ROBIN_QUEUE_H_
