// A processor syncs the objects of one kind: informers feed its queue, and its workers call its
// handler. ProcessorMap::For creates one.

#ifndef TRIMTAB_RUNTIME_PROCESSOR_H_
#define TRIMTAB_RUNTIME_PROCESSOR_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trimtab/base/metrics.h"
#include "trimtab/queue/work_queue.h"
#include "trimtab/runtime/context.h"
#include "trimtab/runtime/hooks.h"
#include "trimtab/runtime/predicates.h"
#include "trimtab/runtime/trigger.h"

namespace trimtab {

// This annotation with the value "true" suspends an object's syncs and its cleanup.
inline constexpr std::string_view kPausedAnnotation = "trimtab.dev/paused";

class CrashJournal;
class Share;

namespace runtime_internal {
class ActiveSyncs;
class CausalChainIndex;
class ProcessorRuntime;
}  // namespace runtime_internal

// The settings that an administrator can override in the settings file.
struct ProcessorSettings {
  // The number of worker threads, which is the maximum number of concurrent syncs.
  int workers = 5;

  // The timeout of each sync. The default is long enough for slow external systems, and short
  // enough to free a stuck worker.
  absl::Duration timeout = absl::Minutes(5);

  // The period at which every object is synced again. Resync is disabled by default, because
  // watches deliver every change, and a handler that must poll can return AgainAfter.
  absl::Duration resync = absl::InfiniteDuration();

  // The debounce delay, retry backoff and rate limit of the work queue.
  QueueOptions queue{};

  // The memory limit of the sync history that Explain returns. Zero disables the history.
  int history_kilobytes = 1024;

  // Whether hot loop detection is enabled, which reports and throttles a key whose syncs keep
  // triggering further syncs. See HotLoop.
  bool hot_loops = true;

  // A late write is a request that a key's previous replica sent before the key moved to this
  // replica, and that takes effect afterwards. Under --shard, newly assigned keys are synced again
  // after this delay, which corrects any late write. The default exceeds the API server's request
  // timeout of 60 s.
  absl::Duration late_write_window = absl::Seconds(65);
};

// An RBAC rule that a processor needs in addition to those that its declared kinds imply.
struct Right {
  std::string group{};
  std::vector<std::string> resources{};
  std::vector<std::string> verbs{};
  std::string namespace_{};  // If empty, the rule applies in all watched namespaces.
  // Grants the rule cluster-wide, as a cluster-scoped resource requires.
  bool cluster_wide = false;
  // The rule's resourceNames. If empty, the rule applies to all objects.
  std::vector<std::string> names{};
};

// The type-erased declaration of a processor's watches and handlers.
struct ProcessorSpec {
  // Names the ProcessorBuilder method that declared a source.
  enum class Role : uint8_t { kFor, kOwns, kWatches, kReads };
  // Returns the keys to enqueue for a change to `object`.
  using Mapper = std::function<std::vector<ObjectKey>(const Reader&, const void* object)>;
  using Handler = std::function<Result(Context&, const void* object)>;
  // Sends a CloudEvent about the object at `key`.
  using Publisher =
      std::function<void(const std::string& type, const std::string& key, const Json& data)>;

  // One kind that the processor watches and caches.
  struct Source {
    Role role{};
    Resource resource{};
    const TypeInfo* type = nullptr;
    InformerOptions options{};
    Mapper mapper{};
    std::vector<Predicate> predicates{};
    // The name given to ProcessorBuilder::In. It is empty for the local cluster.
    std::string cluster{};
    bool unsharded = false;  // Set by ProcessorBuilder::Unsharded.
  };

  // A cache index, as declared with ProcessorBuilder::Index.
  struct Index {
    std::string name{};
    Resource resource{};
    Informer::IndexFunction function{};
  };

  std::string name{};
  std::vector<Source> sources{};  // The first source is the For kind.
  std::vector<Index> indexes{};
  std::vector<Trigger> triggers{};
  // The additional RBAC rules that ProcessorBuilder::Needs declares.
  std::vector<Right> rights{};
  std::vector<std::string> previous_field_managers{};
  // The handler given to ProcessorBuilder::Sync. Exactly one of `sync` and `sync_key` must be set.
  Handler sync{};
  std::function<Result(Context&, const ObjectKey&)> sync_key{};
  std::string finalizer{};
  Handler cleanup{};
  // The framework's settings, from `tuning.PROCESSOR` in the settings file.
  ProcessorSettings settings{};
  // The processor's custom settings, from `settings.PROCESSOR` in the settings file.
  // Context::settings returns them.
  Json own_settings{};
  // Each observer is called on the worker thread with the result of each sync.
  std::vector<std::function<void(const Work&, const Result&)>> observers{};
  Hooks hooks{};  // The admission and conversion webhook handlers.

  // This replica's shard, which RunHost sets under --shard. If it is not null, only the shard's
  // keys are synced and cached.
  std::shared_ptr<Share> share{};
  // Records which syncs were running when earlier runs of this program crashed, so that their keys
  // can back off. RunHost sets the journal, and null disables the crash backoff.
  std::shared_ptr<const CrashJournal> crash_journal{};
  // Links writes to the syncs that they trigger, for hot loop detection across processors. The
  // ProcessorMap sets the index.
  std::shared_ptr<runtime_internal::CausalChainIndex> causal_chains{};
  // Implements Context::Publish. RunHost sets the function if there is an event sink.
  Publisher publish{};
};

// A key that is throttled because it is in a hot loop, in which each sync causes the next one.
struct HotLoop {
  // docs/why.md describes each type.
  enum class Type : uint8_t {
    kSelfTriggered,  // The write of each sync triggers the next sync.
    kFieldConflict,  // Another field manager keeps changing a field that the sync writes.
    kRecreate,       // An object is deleted each time that the sync creates it.
    kCycle,          // The syncs of two or more keys trigger each other.
    kRequeue,        // Each sync requeues its key with almost no delay, and writes nothing.
  };

  std::string_view GetTypeName() const;  // Returns a name such as "self".
  std::string ToString() const;

  Type type = Type::kSelfTriggered;
  std::string key{};
  // The object that keeps changing, such as "Deployment default/web".
  std::string object{};
  // The path of the field that keeps changing, or empty if the loop has no single field.
  std::string field{};
  // The other field manager in a kFieldConflict loop, if the API server recorded it.
  std::string conflicting_manager{};
  // In a kCycle loop, the key whose sync triggers `key`, formatted as "PROCESSOR KEY".
  std::string other_key{};
  // The current delay before each sync of `key`.
  absl::Duration delay{};
};

// A sync that a worker is running.
struct ActiveSync {
  std::string key{};
  absl::Duration duration{};
};

// A snapshot of a processor's workers, queue and counters.
struct ProcessorStats {
  int configured_workers = 0;
  int running_workers = 0;
  // The number of workers whose current sync has exceeded the timeout.
  int stuck_workers = 0;
  absl::Duration longest_sync{};     // The maximum duration of the syncs in flight.
  absl::Duration unfinished_work{};  // The total duration of the syncs in flight.
  WorkQueue::Stats queue{};
  // The number of finished syncs. All counters in this struct are reset when the processor starts.
  uint64_t syncs = 0;
  uint64_t failed_syncs = 0;
  // The number of keys whose last sync failed.
  uint64_t failing_key_count = 0;
  // The number of writes that were not sent because they would have changed nothing.
  uint64_t skipped_writes = 0;
  // The number of Kubernetes Events (not watch events) that were dropped. See
  // EventRecorder::dropped.
  uint64_t dropped_events = 0;
  // The number of hot loops that have been detected, including those that have ended.
  uint64_t hot_loops_found = 0;
  // The hot loops that are currently throttled.
  std::vector<HotLoop> hot_loops{};
  // The error that names a required CRD that is not installed, or OK if all are installed. All
  // syncs are suspended while it is not OK.
  absl::Status missing_kind{};

  // Whether no key is ready or being processed. Delayed keys may remain.
  bool idle() const { return queue.ready == 0 && queue.held == 0; }
};

// The equivalent of controller-runtime's Controller. Thread-safe, but a handler must not stop its
// own processor.
class Processor {
 public:
  explicit Processor(ProcessorSpec spec, Metrics metrics = {});
  ~Processor();

  const std::string& name() const { return spec_.name; }

  // Changes to the spec take effect at the next Open or Start, and must not race with those calls.
  ProcessorSpec& spec() { return spec_; }
  const ProcessorSpec& spec() const { return spec_; }

  // Starts the informers but not the workers, so that a standby replica keeps its caches up to
  // date. `cluster` must remain valid until Stop returns.
  absl::Status Open(Cluster& cluster);

  // Waits for the initial lists of an open processor, except for kinds whose CRD is missing.
  absl::Status WaitForCaches(const Cancellation& cancellation) const;

  // Calls Open if necessary, waits for the initial lists, and starts the workers. Caches that were
  // started before this call are relisted first, because they may lack the previous leader's last
  // writes. A missing CRD is not an error: the processor suspends its syncs whenever one is
  // missing.
  absl::Status Start(Cluster& cluster, const Cancellation& cancellation = {});

  // Works like Start, but relists only the caches that were started before `refresh_cutoff_time`.
  // ProcessorMap::Start passes the time before it opened its processors, so that the caches that it
  // has just started are not relisted.
  absl::Status StartWithRefreshCutoff(absl::Time refresh_cutoff_time, Cluster& cluster,
                                      const Cancellation& cancellation);

  // Stops the workers from dequeuing keys. Does not block.
  void ShutDownQueue();

  // Waits for the running syncs, cancels those that are still running after `grace_period`, and
  // releases the informers.
  void Stop(absl::Duration grace_period = absl::Seconds(25));

  // Returns whether the informers are started, which is the case from Open until Stop.
  bool open() const;
  // Returns whether the workers are started, which is the case from Start until Stop.
  bool running() const;
  ProcessorStats stats() const;

  // Returns the running syncs, oldest first.
  std::vector<ActiveSync> ListActiveSyncs() const;

  // Returns the running syncs that have exceeded the timeout by more than 5 s.
  std::vector<ActiveSync> ListStuckSyncs() const;

  // Returns the stack trace of the worker that syncs `key`. The result is empty if no worker syncs
  // `key`, or if EnableThreadStackCapture was not called. The capture sends a signal to the worker,
  // so a sleep or poll call in the handler can fail with EINTR.
  std::string CaptureStack(std::string_view key) const;

  // Returns the state and sync history of `key`, as `trimtab why -o json` prints them. May send a
  // request to the API server.
  Json Explain(const ObjectKey& key) const;

  // Returns the slowest keys in the history and the failing keys, for the status page.
  Json GetSlowAndFailingKeys() const;

 private:
  // Returns the processor's informers, queue and workers, or null before Open and after Stop.
  std::shared_ptr<runtime_internal::ProcessorRuntime> GetRuntime() const;

  ProcessorSpec spec_;
  const Metrics metrics_;
  const std::shared_ptr<runtime_internal::ActiveSyncs> active_syncs_;
  mutable absl::Mutex mutex_;
  std::shared_ptr<runtime_internal::ProcessorRuntime> runtime_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_PROCESSOR_H_
