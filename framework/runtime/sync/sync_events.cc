#include "sync/sync_events.h"

#include "trimtab/api/text.h"
#include "trimtab/queue/result.h"

namespace trimtab::runtime_internal {

void SyncEvents::AddNormal(std::string_view reason, std::string_view message) {
  if (owner_.record == nullptr) return;
  recorder_.Add(owner_.resource, *owner_.record, EventRecorder::Type::kNormal, reason,
                redactor_.RedactMessage(message));
}

void SyncEvents::AddWarning(std::string_view reason, std::string_view message) {
  if (owner_.record == nullptr) return;
  last_warning_ = redactor_.RedactMessage(message);
  recorder_.Add(owner_.resource, *owner_.record, EventRecorder::Type::kWarning, reason,
                last_warning_);
}

void SyncEvents::AddFailure(const absl::Status& error) {
  const std::string_view message = ToStdStringView(error.message());
  const bool is_reported = !last_warning_.empty() && message.contains(last_warning_);
  if (!IsQuiet(error) && !absl::IsCancelled(error) && !is_reported)
    AddWarning(kSyncFailedReason, message);
}

}  // namespace trimtab::runtime_internal
