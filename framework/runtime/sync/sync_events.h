#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_EVENTS_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_EVENTS_H_

#include <string>
#include <string_view>

#include "sync/secret_redactor.h"
#include "sync/synced_object.h"
#include "trimtab/runtime/events.h"

namespace trimtab::runtime_internal {

// Records the Kubernetes Events of one sync, with redacted messages. Records nothing while the
// synced object does not exist.
class SyncEvents {
 public:
  // The arguments must outlive this object.
  SyncEvents(EventRecorder& recorder, const SyncedObject& owner, const SecretRedactor& redactor)
      : recorder_(recorder), owner_(owner), redactor_(redactor) {}

  void AddNormal(std::string_view reason, std::string_view message);
  void AddWarning(std::string_view reason, std::string_view message);

  // Adds a SyncFailed Event, unless `error` is marked with Quiet, is a cancellation, or repeats the
  // last Warning.
  void AddFailure(const absl::Status& error);

 private:
  EventRecorder& recorder_;
  const SyncedObject& owner_;
  const SecretRedactor& redactor_;
  std::string last_warning_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_EVENTS_H_
