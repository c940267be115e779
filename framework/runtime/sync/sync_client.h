#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_CLIENT_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_CLIENT_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "trimtab/cache/cluster.h"
#include "trimtab/election/share.h"

namespace trimtab::runtime_internal {

class SecretRedactor;
class SyncObserver;

// Binds clients to one sync. A bound client has the sync's deadline, trace span and shard gate, and
// reports its reads and writes until Detach. Bound clients are thread-safe and may outlive this
// object, which is not thread-safe.
class SyncClient {
 public:
  // The referenced objects must outlive the SyncClient.
  struct Dependencies {
    Cluster& cluster;
    const std::string& field_manager;
    const Cancellation& cancellation;
    // This replica's claim on the key. It is set only if the processor is sharded.
    const std::optional<Share::Ticket>& ticket;
    SecretRedactor& redactor;
    SyncObserver& observer;
    // Receives each write of GetDefault's client, except a dry run.
    WriteObserver on_default_client_write;
  };

  explicit SyncClient(Dependencies dependencies) : deps_(std::move(dependencies)) {}
  SyncClient(const SyncClient&) = delete;
  SyncClient& operator=(const SyncClient&) = delete;
  ~SyncClient() { Detach(); }

  // Returns the bound client of the processor's cluster and field manager, created on first use.
  const Client& GetDefault();

  // Returns a bound copy of `client`. `cluster_name` is empty for the processor's own cluster, and
  // must outlive this object.
  Client Bind(const Client& client, std::string_view cluster_name = "");

  absl::StatusOr<RecordPtr> ReadLive(const Resource& resource, const ObjectKey& key);

  // Waits for a report in progress. The clients that are already bound report nothing afterwards.
  void Detach();

 private:
  // The bound clients share this handle, through which they report to the sync.
  struct Handle {
    absl::Mutex mutex;
    const Dependencies* deps ABSL_GUARDED_BY(mutex) = nullptr;  // Detach sets it to null.
  };

  const std::shared_ptr<Handle>& GetOrCreateHandle();

  const Dependencies deps_;
  std::shared_ptr<Handle> handle_;
  std::optional<Client> default_client_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_CLIENT_H_
