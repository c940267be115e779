// A registry of processors by name.
//
//   ProcessorMap processors;
//   processors.For<WebApp>("webapp").Owns<apps::v1::Deployment>().Sync(Sync);
//   TRIMTAB_RETURN_IF_ERROR(processors.StartAll(cluster));
//   ...
//   processors.StopAll();
//
// Thread-safe. Other processors keep running while one is added, started or stopped.

#ifndef TRIMTAB_RUNTIME_PROCESSOR_MAP_H_
#define TRIMTAB_RUNTIME_PROCESSOR_MAP_H_

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/runtime/builder.h"

namespace trimtab {

class ProcessorMap {
 public:
  ProcessorMap();

  // Adds a processor that syncs the kind T. `name` appears in logs, settings and the processor's
  // field manager, so it must consist of lower-case letters, digits and "-". If a processor is
  // renamed, each child's fields are transferred to the new field manager at the child's next
  // apply.
  template <TypedObject T>
  ProcessorBuilder<T> For(std::string name, WatchOptions<T> options = {}) {
    return {Add(std::move(name)), GetApiResource<T>(), std::move(options)};
  }
  template <class T>
    requires(!TypedObject<T>)
  void For(const std::string& /*name*/) {
    static_assert(TypedObject<T>,
                  "For<T> needs a kind, such as apps::v1::Deployment or the top type from a CRD, "
                  "and its header");
  }
  ProcessorBuilder<Object> For(std::string name, const Resource& resource,
                               WatchOptions<Object> options = {}) {
    return {Add(std::move(name)), resource, std::move(options)};
  }

  // Returns the error for the first invalid or duplicate name. Open and Start fail with that error.
  absl::Status status() const;

  // Returns the processor named `name`, which lives as long as the map. A NotFound error lists the
  // registered names.
  absl::StatusOr<Processor*> Find(std::string_view name);
  // Calls Find for each of `names`, and returns the first error, if any.
  absl::StatusOr<std::vector<Processor*>> FindAll(const std::vector<std::string>& names);
  std::vector<std::string> names() const;

  // Returns the processors' metrics, to which a plugin may add its own.
  const Metrics& metrics() const { return metrics_; }

  // Starts the informers of the named processors and waits for their initial lists. Starts no
  // worker, so a standby replica can call it.
  absl::Status Open(Cluster& cluster, const std::vector<std::string>& names,
                    const Cancellation& cancellation = {});

  // Returns once all the named processors are running. If one fails to start, all are stopped.
  absl::Status Start(Cluster& cluster, const std::vector<std::string>& names,
                     const Cancellation& cancellation = {});
  absl::Status StartAll(Cluster& cluster, const Cancellation& cancellation = {}) {
    return Start(cluster, names(), cancellation);
  }

  // Works like Processor::Stop, with one grace period for all the named processors.
  absl::Status Stop(const std::vector<std::string>& names,
                    absl::Duration grace_period = absl::Seconds(25));
  void StopAll(absl::Duration grace_period = absl::Seconds(25)) {
    Stop(names(), grace_period).IgnoreError();
  }

 private:
  // Adds a processor and returns its spec. An invalid or duplicate `name` sets status().
  ProcessorSpec& Add(std::string name);
  // Returns the metric samples of all open processors.
  std::vector<Sample> CollectSamples();

  const Metrics metrics_;
  const std::shared_ptr<runtime_internal::CausalChainIndex> causal_chains_;
  mutable absl::Mutex mutex_;
  std::deque<Processor> processors_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  // Keeps CollectSamples registered with `metrics_`.
  const std::shared_ptr<void> sampler_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_PROCESSOR_MAP_H_
