// The watch events that triggered a sync, for the history, tracing and hot loop detection.

#ifndef TRIMTAB_RUNTIME_HISTORY_TRIGGER_EVENT_H_
#define TRIMTAB_RUNTIME_HISTORY_TRIGGER_EVENT_H_

#include <string>
#include <vector>

#include "trimtab/cache/informer.h"
#include "trimtab/queue/cause.h"
#include "trimtab/wire/field_changes.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

// A copy of a watch event's encoded bytes. Allocation is much of the cost of recording an event, so
// the destructor saves the buffer in a process-wide slot, from which the next WireCopy takes it.
class WireCopy {
 public:
  explicit WireCopy(std::string_view bytes);
  WireCopy(WireCopy&&) = default;
  ~WireCopy();

  std::string_view bytes() const { return *buffer_; }
  size_t capacity() const { return buffer_->capacity(); }

 private:
  std::unique_ptr<std::string> buffer_;
};

// One watch event or Trigger::Fire call that enqueued a key.
struct TriggerEvent {
  // The input from which ComputeDiff computes `object` and `fields`. Comparing the two object
  // versions costs as much as a short sync, so it is deferred until those members are needed.
  struct DiffInput {
    const Informer* informer;
    const TypeInfo* type;
    std::string_view cluster;
    // The previous version. It is null unless the event is an update.
    RecordPtr before;
    RecordPtr latest;
    WireCopy wire;
  };

  // Sets `object`, `fields` and `is_from_trimtab` from `diff_input`, whose informer must still
  // exist. Does nothing after the first call.
  void ComputeDiff();

  Cause::Kind kind{};
  // Whether the changed object is a child of the key's object.
  bool is_child = false;
  // Whether the changed object is the primary object, which is the one that the key names.
  bool is_primary = false;
  // Whether a Trimtab processor, in any process, made the change. ComputeDiff sets this member only
  // if `change_id` is not empty.
  bool is_from_trimtab = false;
  // The arrival time, on the queue's clock.
  absl::Time time{};
  // The changed object, as DescribeObject returns it. It is empty for a Trigger without a change.
  std::string object{};
  // The paths of the changed fields, and the field manager that changed them.
  FieldChanges fields{};
  // The result of MakeChangeId, which links the sync's span to the write that made the change. It
  // is empty if tracing is disabled.
  std::string change_id{};
  // `diff_input` is null after ComputeDiff, and for a Trigger without a change.
  std::shared_ptr<const DiffInput> diff_input{};
};

// All events that enqueued a key since its previous sync.
struct TriggerEvents {
  void ComputeDiff() {
    for (TriggerEvent& event : recorded) event.ComputeDiff();
  }

  std::vector<TriggerEvent> recorded{};
  // The number of further events, which PendingTriggerEvents did not store because of its limits.
  int dropped_count = 0;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_TRIGGER_EVENT_H_
