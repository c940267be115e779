// The credentials and CA bundle of a connection, refreshed when files rotate or an exec plugin's
// result expires.

#ifndef TRIMTAB_CLIENT_AUTH_CREDENTIALS_H_
#define TRIMTAB_CLIENT_AUTH_CREDENTIALS_H_

#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "trimtab/base/cancellation.h"
#include "trimtab/client/config.h"

namespace trimtab::client_internal {

// The credential values at one point in time.
struct CredentialSnapshot {
  // `ca_bundle`, `certificate` and `key` are in PEM format.
  std::string ca_bundle;
  std::string certificate;
  std::string key;
  std::string token;
  // The wall-clock time at which the exec plugin's result expires.
  absl::Time plugin_expiry = absl::InfinitePast();
};

// Whether `config` has an exec plugin and no static credential, which would take precedence.
bool UsesExecPlugin(const Config& config);

// Runs `plugin`, and sets the token or the certificate and key of `snapshot`, and its expiry.
absl::Status RunExecPlugin(const Config& config, const ExecPlugin& plugin,
                           const Cancellation& cancellation, CredentialSnapshot& snapshot);

// Caches and refreshes a CredentialSnapshot. Thread-safe. Concurrent callers share one refresh.
class Credentials {
 public:
  explicit Credentials(Config config) : config_(std::move(config)) {}

  // Reads the files, so that a missing one is reported before any request.
  absl::Status LoadFiles();

  // Returns the current snapshot, after refreshing it if it is stale.
  absl::StatusOr<std::shared_ptr<const CredentialSnapshot>> Get(const Cancellation& cancellation);

  // Runs the exec plugin if its result has expired or was invalidated. The next Get uses the new
  // result even if it has already expired, so that one request never runs the plugin twice.
  absl::Status Prefetch(const Cancellation& cancellation);

  // Whether Get would have to wait for a plugin.
  bool NeedsPlugin();

  // Makes the next Get refresh the credentials, unless `rejected_snapshot` has already been
  // replaced. A refresh reloads the files, and also runs the exec plugin if `should_rerun_plugin`
  // is true.
  void Invalidate(const CredentialSnapshot* rejected_snapshot, bool should_rerun_plugin);

 private:
  absl::Status ReadFiles(CredentialSnapshot& snapshot, bool is_initial_load) const;
  bool IsPluginResultStale() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Config config_;
  absl::Mutex mutex_;
  std::shared_ptr<const CredentialSnapshot> current_snapshot_ ABSL_GUARDED_BY(mutex_);
  absl::Time last_load_time_ ABSL_GUARDED_BY(mutex_);
  bool is_plugin_result_rejected_ ABSL_GUARDED_BY(mutex_) = false;
  // True between a Prefetch that ran the plugin and the next Get.
  bool is_prefetched_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_idle_ ABSL_GUARDED_BY(mutex_) = true;  // False during a refresh.
};

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_AUTH_CREDENTIALS_H_
