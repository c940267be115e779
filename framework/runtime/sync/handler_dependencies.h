// The constructor arguments of Reader, Peer and Context, which are a handler's API. Sync provides
// them, and they are valid until the handler returns.

#ifndef TRIMTAB_RUNTIME_SYNC_HANDLER_DEPENDENCIES_H_
#define TRIMTAB_RUNTIME_SYNC_HANDLER_DEPENDENCIES_H_

#include <string>

#include "owned/cache_backed_applier.h"
#include "owned/owned_object_writer.h"
#include "processor/handler_states.h"
#include "processor/sources.h"
#include "status/status_writer.h"
#include "sync/secret_redactor.h"
#include "sync/sync_client.h"
#include "sync/sync_events.h"
#include "sync/synced_object.h"

namespace trimtab::runtime_internal {

// Gives a Context access to the status of the synced object.
class StatusAccessor {
 public:
  // Creates the writer on first use. Fails if the object does not exist or its type has no status.
  virtual absl::StatusOr<StatusWriter*> GetStatusWriter() = 0;

  // Implements Context::FlushStatus.
  virtual absl::Status FlushStatus() = 0;

 protected:
  ~StatusAccessor() = default;
};

// The dependencies of a Reader that is passed to a handler. The Reader that is passed to a Watches
// mapper runs outside a sync, and has no ReaderDependencies.
struct ReaderDependencies {
  const SyncedObject& owner;
  SyncClient& client;
  SecretRedactor& redactor;
  // Receives the first error of a method that cannot return one. It fails the sync after the
  // handler returns.
  absl::Status& deferred_error;
};

struct PeerDependencies {
  const ReaderDependencies& reader;
  const Sources& sources;
  const SyncedObject& owner;
  const std::string& field_manager;
  SyncClient& client;
  CacheBackedApplier& applier;
};

struct ContextDependencies {
  const ReaderDependencies& reader;
  const PeerDependencies& peer;
  const Sources& sources;
  const SyncedObject& owner;
  const TypeInfo& owner_type;
  const Cause& cause;
  const Json& settings;
  const Cancellation& cancellation;
  Cluster& cluster;
  const ProcessorSpec::Publisher& publish;  // Empty without an --event-sink.
  HandlerStates& handler_states;
  SyncClient& client;
  OwnedObjectWriter& children;
  StatusAccessor& status;
  SyncEvents& events;
  const SecretRedactor& redactor;
  absl::Status& deferred_error;  // See ReaderDependencies.
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_HANDLER_DEPENDENCIES_H_
