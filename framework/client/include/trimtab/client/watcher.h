// Lists the objects of one resource and then watches them until it is destroyed. After a failure it
// resumes or relists. A watcher passes objects to its callbacks and doesn't cache them; caching is
// the informer's job. It also relists whenever an aggregated API provides no resourceVersion to
// resume from, or doesn't support watch.
//
//   Watcher watcher(client, GetApiResource<core::v1::Pod>(), {.namespace_ = "default"},
//                   {.on_list = [](std::vector<RecordPtr> pods, std::string_view version) {...},
//                    .on_event = [](EventType type, RecordPtr pod) {...}});
//
// Callbacks run one at a time on the client's I/O thread, which all its watches share, so they
// must not block, throw, or destroy the watcher. None runs after the destructor.

#ifndef TRIMTAB_CLIENT_WATCHER_H_
#define TRIMTAB_CLIENT_WATCHER_H_

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "trimtab/client/client.h"
#include "trimtab/client/options.h"
#include "trimtab/wire/record.h"

namespace trimtab {

enum class EventType : uint8_t { kAdded, kModified, kDeleted };

// The callbacks through which a Watcher delivers objects and errors. Each is optional.
struct WatchCallbacks {
  // Filters and transforms each listed object as it arrives. Returns the record to pass to on_list,
  // or null to omit the object.
  std::function<RecordPtr(RecordPtr)> on_listed{};

  // Receives all objects after each list. They replace all earlier state, so an object that is
  // missing from them was deleted.
  std::function<void(std::vector<RecordPtr>, std::string_view version)> on_list{};

  std::function<void(EventType, RecordPtr)> on_event{};

  // Called just before on_event with the original bytes of its object, including managedFields.
  // `bytes` is valid until on_event returns.
  std::function<void(std::string_view bytes, Encoding)> on_wire{};

  // Called for a bookmark event, which means that all events up to `version` have been delivered.
  std::function<void(std::string_view version)> on_bookmark{};

  // Receives each failure that will be retried, and OK when a watch opens after a failure.
  std::function<void(const absl::Status&)> on_health{};

  // Called when the server ends a watch at its timeout, which means that it had no further event to
  // deliver.
  std::function<void()> on_watch_completed{};

  // After Watcher::SetNamespaceHashes, receives the complete state of the namespaces in `ranges`.
  // The watch resumes from before `version`, so it may repeat changes that this state includes.
  std::function<void(const HashRanges& ranges, std::vector<RecordPtr>, std::string_view version)>
      on_partial_list{};
};

// The timeouts, the backoff and the list method of a Watcher.
struct WatchTuning {
  // Returns the effective options: a zero or negative duration is replaced by its default, and
  // `watch_timeout` is clamped to between one second, the server's resolution, and one day.
  WatchTuning Normalize() const;

  // The server ends each watch within this time. A watch that receives no data for 1.25 times as
  // long is aborted, which detects a dropped connection within 45 s without HTTP/2 pings.
  absl::Duration watch_timeout = absl::Seconds(30);

  // The initial and maximum delay of the exponential backoff after a failure. Up to 100% of jitter
  // is added.
  absl::Duration first_backoff = absl::Milliseconds(800);
  absl::Duration max_backoff = absl::Seconds(30);

  // Whether to use a streaming list (a watch with sendInitialEvents), which saves server memory.
  // The watcher falls back to a paginated list if the server rejects it.
  bool streaming_list = true;
};

class Watcher {
 public:
  Watcher(Client client, Resource resource, ListOptions options, WatchCallbacks callbacks,
          WatchTuning tuning = {});
  ~Watcher();

  // Replaces ListOptions::namespace_hashes with `ranges`, and lists only `ranges_to_list`. The
  // listed objects are passed to on_partial_list, or to on_list if a full list is necessary. Must
  // not be called from a callback.
  void SetNamespaceHashes(HashRanges ranges, const HashRanges& ranges_to_list);

 private:
  class StateMachine;
  std::unique_ptr<StateMachine> state_machine_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_WATCHER_H_
