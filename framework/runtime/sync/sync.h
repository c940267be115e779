#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_H_

#include <optional>
#include <string>

#include "enqueue/sync_preconditions.h"
#include "owned/owned_object_writer.h"
#include "processor/processor_state.h"
#include "sync/handler_dependencies.h"
#include "sync/sync_client.h"
#include "sync/sync_events.h"
#include "sync/sync_observer.h"
#include "sync/synced_object.h"

namespace trimtab::runtime_internal {

// One reconciliation of one key: updates the finalizer, calls the handler, prunes children and
// writes the status. It constructs the parts that Context, Peer and Reader delegate to.
class Sync final : private StatusAccessor {
 public:
  // The arguments must outlive this object, and the sources of `processor` must be open.
  Sync(ProcessorState& processor, const Work& work, const SyncPreconditions::SyncPermit& permit,
       SyncObserver& observer);
  Sync(const Sync&) = delete;
  Sync& operator=(const Sync&) = delete;

  // Runs the sync. Call it at most once.
  Result Run();

 private:
  absl::StatusOr<StatusWriter*> GetStatusWriter() override;
  absl::Status FlushStatus() override;

  Result RunWithRedaction();
  Result RunHandlers();
  // Handles a key whose object is not in the cache.
  Result HandleMissingObject();
  // Reads into the cache each object to which an earlier sync of this key sent a write with an
  // unknown outcome.
  absl::Status RefreshUnconfirmedWrites();
  Result CallHandler(const ProcessorSpec::Handler& handler);
  ContextDependencies MakeContextDependencies(const ReaderDependencies& reader,
                                              const PeerDependencies& peer);
  Result WriteFinalStatus(Result result);
  absl::Status WriteStatus(const std::optional<absl::Status>& sync_error);
  absl::Status SetFinalizer(bool should_be_present);
  // Tracks the owner's latest version, and the writes to other objects whose outcome is unknown.
  void HandleWriteResponse(const Write& write, const absl::StatusOr<Response>& response);

  ProcessorState& processor_;
  const Work& work_;
  SyncObserver& observer_;
  const Cancellation cancellation_;
  SyncedObject owner_;
  LatestObject latest_;
  SecretRedactor redactor_;
  SyncEvents events_;
  // `client_` is declared after the members that it reports to, so that it is destroyed first.
  SyncClient client_;
  CacheBackedApplier applier_;
  OwnedObjectWriter children_;
  std::optional<StatusWriter> status_writer_;
  // The first error of a Context method that cannot return one. It fails the sync.
  absl::Status deferred_error_;
  bool is_status_finalized_ = false;
  bool is_paused_ = false;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_H_
