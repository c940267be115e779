#include "trimtab/runtime/processor.h"

#include "history/explanation.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

absl::Status ValidateSpec(const ProcessorSpec& spec) {
  if (spec.sync && spec.sync_key)
    return absl::InvalidArgumentError("both Sync and SyncKey are set; remove one");
  if (!spec.sync && !spec.sync_key)
    return absl::InvalidArgumentError("no handler is set; add .Sync(function)");
  if (spec.cleanup && !spec.finalizer.contains('/')) {
    return absl::InvalidArgumentError(StrCat(
        "finalizer \"", spec.finalizer, "\" must have a domain prefix, as in example.com/cleanup"));
  }
  for (const ProcessorSpec::Source& source : spec.sources) {
    if (!source.cluster.empty() && source.role <= ProcessorSpec::Role::kOwns) {
      return absl::InvalidArgumentError(
          StrCat(source.resource.kind,
                 " cannot be In another cluster, since owner references "
                 "do not cross clusters; use Watches or Reads"));
    }
  }
  if (spec.settings.workers < 1)
    return absl::InvalidArgumentError(
        StrCat("workers must be at least 1, got ", spec.settings.workers));
  return absl::OkStatus();
}

}  // namespace

Processor::Processor(ProcessorSpec spec, Metrics metrics)
    : spec_(std::move(spec)),
      metrics_(std::move(metrics)),
      active_syncs_(std::make_shared<runtime_internal::ActiveSyncs>()) {}

Processor::~Processor() { Stop(); }

absl::Status Processor::Open(Cluster& cluster) {
  const absl::MutexLock lock(&mutex_);
  if (runtime_ != nullptr) return absl::OkStatus();
  absl::Status status = ValidateSpec(spec_);
  if (status.ok()) {
    auto runtime = std::make_shared<runtime_internal::ProcessorRuntime>(spec_, cluster, metrics_,
                                                                        *active_syncs_);
    status = runtime->Open();
    if (status.ok()) runtime_ = std::move(runtime);
  }
  return Annotate(status, StrCat("processor ", name()));
}

absl::Status Processor::WaitForCaches(const Cancellation& cancellation) const {
  const auto runtime = GetRuntime();
  return Annotate(runtime != nullptr
                      ? runtime->WaitForCaches(cancellation)
                      : absl::FailedPreconditionError("WaitForCaches was called before Open"),
                  StrCat("processor ", name()));
}

absl::Status Processor::Start(Cluster& cluster, const Cancellation& cancellation) {
  return StartWithRefreshCutoff(Clock::Real().Now(), cluster, cancellation);
}

absl::Status Processor::StartWithRefreshCutoff(absl::Time refresh_cutoff_time, Cluster& cluster,
                                               const Cancellation& cancellation) {
  TRIMTAB_RETURN_IF_ERROR(Open(cluster));
  const std::shared_ptr<runtime_internal::ProcessorRuntime> runtime = GetRuntime();
  const absl::Status status = runtime != nullptr ? runtime->Start(cancellation, refresh_cutoff_time)
                                                 : absl::CancelledError("stopped");
  if (!status.ok()) Stop();
  return Annotate(status, StrCat("processor ", name()));
}

void Processor::ShutDownQueue() {
  if (const auto runtime = GetRuntime()) runtime->ShutDownQueue();
}

void Processor::Stop(absl::Duration grace_period) {
  const auto runtime = GetRuntime();
  if (runtime == nullptr) return;
  runtime->Stop(grace_period);
  const absl::MutexLock lock(&mutex_);
  if (runtime_ == runtime) runtime_.reset();
}

bool Processor::open() const { return GetRuntime() != nullptr; }

bool Processor::running() const {
  const auto runtime = GetRuntime();
  return runtime != nullptr && runtime->running();
}

ProcessorStats Processor::stats() const {
  const auto runtime = GetRuntime();
  return runtime != nullptr ? runtime->stats()
                            : ProcessorStats{.configured_workers = spec_.settings.workers};
}

std::vector<ActiveSync> Processor::ListActiveSyncs() const { return active_syncs_->List(); }

std::vector<ActiveSync> Processor::ListStuckSyncs() const {
  // A sync that has timed out still writes its status, which can take seconds during an API server
  // outage. The sync counts as stuck only after this additional delay.
  static constexpr absl::Duration kStuckDelay = absl::Seconds(5);
  std::vector<ActiveSync> syncs = ListActiveSyncs();
  std::erase_if(syncs, [this](const ActiveSync& sync) {
    return sync.duration <= spec_.settings.timeout + kStuckDelay;
  });
  return syncs;
}

std::string Processor::CaptureStack(std::string_view key) const {
  return active_syncs_->CaptureStack(key);
}

Json Processor::Explain(const ObjectKey& key) const {
  return runtime_internal::Explain(spec_, GetRuntime().get(), key);
}

Json Processor::GetSlowAndFailingKeys() const {
  const auto runtime = GetRuntime();
  return runtime != nullptr ? runtime_internal::GetSlowAndFailingKeys(runtime->state()) : Json();
}

std::shared_ptr<runtime_internal::ProcessorRuntime> Processor::GetRuntime() const {
  const absl::MutexLock lock(&mutex_);
  return runtime_;
}

}  // namespace trimtab
