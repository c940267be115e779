// Sends Kubernetes Events from a background thread. Context::Event and Context::Warn use this API.
//
// An Event's reason and message are truncated and converted to valid UTF-8. A duplicate of an
// earlier Event increments that Event's count. From the tenth distinct message for one object and
// reason, the messages are combined into one Event. The rate limit for each object and Event type
// is a burst of 25, then one every five minutes. At most 1,000 Events are queued; further Events
// are dropped and counted in dropped().

#ifndef TRIMTAB_RUNTIME_EVENTS_H_
#define TRIMTAB_RUNTIME_EVENTS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "trimtab/base/clock.h"
#include "trimtab/client/client.h"
#include "trimtab/wire/record.h"

namespace trimtab {

// The reason of the Event and of the condition that report a failed sync. SyncFailed Events have a
// separate rate limit: a burst of 5, then one every five minutes.
inline constexpr std::string_view kSyncFailedReason = "SyncFailed";

// The equivalent of client-go's EventRecorder. Thread-safe.
class EventRecorder {
 public:
  enum class Type : uint8_t { kNormal, kWarning };

  // `component` is the reportingComponent of each Event.
  EventRecorder(const Client& client, std::string component, Clock& clock = Clock::Real());

  // Waits up to two seconds for the queued Events to be sent.
  ~EventRecorder();

  // Queues an Event about `object`. Never blocks.
  void Add(const Resource& resource, const Record& object, Type type, std::string_view reason,
           std::string_view message);

  // Returns the number of Events that were rate-limited, exceeded the queue or failed to be sent.
  uint64_t dropped() const;

 private:
  class Sender;
  std::unique_ptr<Sender> sender_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_EVENTS_H_
