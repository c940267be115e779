#ifndef TRIMTAB_RUNTIME_STATUS_STATUS_WRITER_H_
#define TRIMTAB_RUNTIME_STATUS_STATUS_WRITER_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "status/failure_conditions.h"
#include "status/latest_object.h"
#include "status/own_update_filter.h"
#include "status/status_edits.h"
#include "status/status_ownership.h"
#include "sync/secret_redactor.h"
#include "trimtab/runtime/trigger.h"

namespace trimtab::runtime_internal {

// The state that the status writers of one processor share. Thread-safe.
struct StatusTarget {
  const std::string processor;
  const Resource resource;
  // The schema is nullopt if the type has no status.
  const std::optional<StatusSchema> schema;
  // The processor's current and previous field managers.
  const std::vector<std::string> field_managers;
  Cluster& cluster;
  OwnConditionTypes condition_types{};
  OwnStatusUpdateFilter update_filter{};
  // Enqueues a key after `update_filter` has dropped another client's event for it.
  Trigger requeue{};
};

// The only writer of the synced object's status, for one sync. Context documents the contracts.
class StatusWriter {
 public:
  // `object` is the version that is passed to the handler, and `stored` is its status. `target`,
  // `latest` and `redactor` must outlive this object.
  StatusWriter(StatusTarget& target, const Record& object, const Json& stored, LatestObject& latest,
               const SecretRedactor& redactor);

  absl::Status Set(const Client& client, const void* status);
  absl::Status Edit(absl::FunctionRef<void(void*)> edit);
  absl::Status SetCondition(std::string_view type, ConditionStatus value, std::string_view reason,
                            std::string_view message);

  // Writes the pending edits while the handler is still running. Returns whether a write was
  // needed.
  absl::StatusOr<bool> Flush(const Client& client);
  // Writes the final status of the sync, whose error is `error` or OK. Returns whether a write was
  // needed.
  absl::StatusOr<bool> Finish(const Client& client, const absl::Status& error);

  bool has_edits() const { return has_edits_; }

 private:
  // The state of the sync at the time of a write. kInterrupted means a conflict or a cancellation.
  enum class Outcome : uint8_t { kInProgress, kInterrupted, kFailed, kSucceeded };

  // Rebases `edits_` if the handler has written the status directly through a client.
  absl::Status RebaseOnHandlerWrite();
  // Redacts the changed messages in `after`, and records the types of its changed conditions.
  void FinalizeEdit(const Json& before, Json& after);
  absl::StatusOr<const StatusOwnership*> GetOwnership(const Client& client);
  absl::StatusOr<bool> IsResponsibleForReadiness(const Client& client);
  absl::StatusOr<Json> MakePatch(const Record& object, Outcome outcome) const;
  // Returns `status` with the failure conditions, condition times and observedGeneration set.
  Json CompleteStatus(Json status, const Json& stored, Outcome outcome, int64_t generation) const;
  // Patches the status, and retries after a conflict. Returns whether a write was needed.
  absl::StatusOr<bool> Write(const Client& client, Outcome outcome);
  absl::Status SendPatch(const Client& client, const Record& object, Json patch, Outcome outcome);

  StatusTarget& target_;
  const StatusSchema schema_;
  const FailureConditions failure_conditions_;
  const ObjectKey key_;
  const bool is_builtin_kind_;
  LatestObject& latest_;
  const SecretRedactor& redactor_;
  StatusEdits edits_;
  int64_t observed_generation_;
  bool has_edits_ = false;
  bool has_replaced_status_ = false;
  // The types that were passed to SetCondition in this sync.
  std::set<std::string, std::less<>> set_condition_types_;
  std::optional<StatusOwnership> ownership_;
  // The message of the failure conditions, if they are to be written.
  std::optional<std::string> failure_message_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_STATUS_WRITER_H_
