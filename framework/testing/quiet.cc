#include "trimtab/testing/quiet.h"

#include <algorithm>
#include <map>
#include <set>

#include "trimtab/api/text.h"
#include "trimtab/client/raw_api.h"

namespace trimtab::testing {
namespace {

// Returns whether `informer` has the same objects and resourceVersions as the API server.
absl::StatusOr<bool> IsCacheUpToDate(Informer& informer, const Client& client) {
  if (absl::IsUnimplemented(informer.health())) return false;
  std::set<std::string> cached_versions;
  std::set<std::string> live_versions;
  const auto format_versioned_key = [](const Record& record) {
    return StrCat(record.key(), "@", record.resource_version());
  };
  // Subscribe replays the cached objects; the discarded subscription then ends.
  (void)informer.Subscribe([&](const Change& change) {
    cached_versions.insert(format_versioned_key(*change.latest()));
  });
  const InformerOptions& scope = informer.options();
  const auto add_live_object = [&](std::string_view bytes, Encoding encoding) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record, Record::From(bytes, encoding));
    if ((!scope.share || scope.share(*record)) &&
        (!scope.admit || scope.admit(record) != nullptr)) {
      live_versions.insert(format_versioned_key(*record));
    }
    return absl::OkStatus();
  };
  for (const std::string& name : informer.namespaces()) {
    const absl::Status list_status =
        RawApi(client, informer.resource())
            .List({name, scope.labels, scope.fields}, add_live_object, [] {})
            .status();
    if (absl::IsUnimplemented(list_status)) return false;  // The processors wait for the CRD.
    TRIMTAB_RETURN_IF_ERROR(list_status);
  }
  return cached_versions == live_versions;
}

ProcessorStats SumProcessorStats(ProcessorMap& processors) {
  ProcessorStats total;
  for (const std::string& name : processors.names()) {
    const ProcessorStats stats = (*processors.Find(name))->stats();
    total.syncs += stats.syncs;
    total.failed_syncs += stats.failed_syncs;
    total.queue.ready += stats.queue.ready;
    total.queue.held += stats.queue.held;
    total.missing_kind.Update(
        Annotate(stats.missing_kind, StrCat("processor ", name, " is waiting for a CRD")));
  }
  return total;
}

// Counts the writes to each object and subresource, except for Events and dry runs. Thread-safe.
class WriteCounter {
 public:
  void Add(const Write& write) {
    if (write.dry_run || write.resource.kind == "Event") return;
    const absl::MutexLock lock(&mutex_);
    ++counts_[StrCat(write.subresource, write.subresource.empty() ? "" : " of ",
                     write.resource.kind, " ", write.key.ToString())];
  }

  // Returns the object or subresource with the most writes, or an empty string if there were none.
  std::string GetMostWrittenTarget() {
    const absl::MutexLock lock(&mutex_);
    return counts_.empty() ? "" : std::ranges::max_element(counts_, {}, [](const auto& entry) {
                                    return entry.second;
                                  })->first;
  }

 private:
  absl::Mutex mutex_;
  std::map<std::string, int> counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status AwaitSettled(Cluster& cluster, ProcessorMap& processors, const Client& client,
                          const Cancellation& deadline) {
  while (true) {
    const ProcessorStats stats_before = SumProcessorStats(processors);
    bool is_settled = stats_before.idle() && stats_before.missing_kind.ok();
    for (const std::shared_ptr<Informer>& informer : cluster.informers()) {
      if (!is_settled) break;
      TRIMTAB_ASSIGN_OR_RETURN(is_settled, IsCacheUpToDate(*informer, client));
    }
    const ProcessorStats stats_after = SumProcessorStats(processors);
    if (is_settled && stats_after.idle() && stats_after.syncs == stats_before.syncs)
      return absl::OkStatus();
    const absl::Status sleep_status = deadline.Sleep(absl::Milliseconds(5));
    if (!sleep_status.ok() && !stats_after.missing_kind.ok())
      return {sleep_status.code(), stats_after.missing_kind.message()};
    TRIMTAB_RETURN_IF_ERROR(Annotate(sleep_status, "the processors did not become idle"));
  }
}

// A run that writes is retried, because other controllers may still be changing the objects, as
// during a rollout.
absl::Status CheckGoesQuiet(const Client& client, ProcessorMap& processors,
                            absl::Duration timeout) {
  processors.StopAll();
  const Cancellation deadline = Cancellation().WithTimeout(timeout);
  std::string failure_reason =
      StrCat("the processors did not become idle within ", absl::FormatDuration(timeout));
  for (bool is_first_run = true; !deadline.cancelled(); is_first_run = false) {
    const auto write_counter = std::make_shared<WriteCounter>();
    Cluster cluster(client.WithObserver(
        [write_counter](const Write& write, const auto&) { write_counter->Add(write); }));
    TRIMTAB_RETURN_IF_ERROR(
        processors.StartAll(cluster, Cancellation().WithTimeout(absl::Minutes(1))));
    const absl::Status settle_status = AwaitSettled(cluster, processors, client, deadline);
    const ProcessorStats stats = SumProcessorStats(processors);
    processors.StopAll();
    if (!absl::IsDeadlineExceeded(settle_status)) TRIMTAB_RETURN_IF_ERROR(settle_status);
    if (!stats.missing_kind.ok())
      return absl::FailedPreconditionError(stats.missing_kind.message());
    if (const std::string most_written_target = write_counter->GetMostWrittenTarget();
        !most_written_target.empty()) {
      failure_reason = StrCat("the controller keeps writing ", most_written_target);
    } else if (stats.failed_syncs > 0) {
      failure_reason = "syncs keep failing; see the log for their errors";
    } else if (settle_status.ok() && stats.syncs == 0) {
      return absl::FailedPreconditionError(
          "no sync ran; create an object before calling CheckGoesQuiet");
    } else if (settle_status.ok() && !is_first_run) {
      return absl::OkStatus();
    }
  }
  return absl::FailedPreconditionError(StrCat("no steady state was reached: ", failure_reason));
}

}  // namespace trimtab::testing
