#include "trimtab/runtime/processor_map.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "history/hot_loop/causal_chain.h"
#include "sync/sync_metrics.h"
#include "trimtab/api/text.h"

namespace trimtab {

ProcessorMap::ProcessorMap()
    : causal_chains_(std::make_shared<runtime_internal::CausalChainIndex>()),
      sampler_(metrics_.AddSampler([this] { return CollectSamples(); })) {}

std::vector<Sample> ProcessorMap::CollectSamples() {
  std::vector<Sample> samples;
  for (const std::string& name : names()) {
    const Processor& processor = **Find(name);
    if (!processor.open()) continue;
    std::ranges::move(runtime_internal::SyncMetrics::CollectSamples(name, processor.stats()),
                      std::back_inserter(samples));
  }
  return samples;
}

ProcessorSpec& ProcessorMap::Add(std::string name) {
  constexpr size_t kMaxNameLength = 63;
  const absl::MutexLock lock(&mutex_);
  if (name.empty() || name.size() > kMaxNameLength ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    status_.Update(
        absl::InvalidArgumentError(StrCat("invalid processor name \"", name,
                                          "\": must be 1 to 63 lower-case letters, digits and -")));
  }
  for (const Processor& processor : processors_) {
    if (processor.name() != name) continue;
    status_.Update(
        absl::AlreadyExistsError(StrCat("two processors are named ", name, "; rename one")));
  }
  return processors_
      .emplace_back(ProcessorSpec{.name = std::move(name), .causal_chains = causal_chains_},
                    metrics_)
      .spec();
}

absl::Status ProcessorMap::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

absl::StatusOr<Processor*> ProcessorMap::Find(std::string_view name) {
  const std::string registered_names = absl::StrJoin(names(), ", ");
  const absl::MutexLock lock(&mutex_);
  for (Processor& processor : processors_) {
    if (processor.name() == name) return &processor;
  }
  return absl::NotFoundError(
      StrCat("no processor is named \"", name, "\"",
             registered_names.empty() ? "" : "; registered processors: ", registered_names));
}

std::vector<std::string> ProcessorMap::names() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> names;
  names.reserve(processors_.size());
  for (const Processor& processor : processors_) names.push_back(processor.name());
  return names;
}

absl::StatusOr<std::vector<Processor*>> ProcessorMap::FindAll(
    const std::vector<std::string>& names) {
  std::vector<Processor*> processors;
  for (const std::string& name : names) {
    TRIMTAB_ASSIGN_OR_RETURN(processors.emplace_back(), Find(name));
  }
  return processors;
}

absl::Status ProcessorMap::Open(Cluster& cluster, const std::vector<std::string>& names,
                                const Cancellation& cancellation) {
  TRIMTAB_RETURN_IF_ERROR(status());
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Processor*> processors, FindAll(names));
  for (Processor* processor : processors) TRIMTAB_RETURN_IF_ERROR(processor->Open(cluster));
  for (Processor* processor : processors)
    TRIMTAB_RETURN_IF_ERROR(processor->WaitForCaches(cancellation));
  return absl::OkStatus();
}

absl::Status ProcessorMap::Start(Cluster& cluster, const std::vector<std::string>& names,
                                 const Cancellation& cancellation) {
  TRIMTAB_RETURN_IF_ERROR(status());
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Processor*> processors, FindAll(names));
  const absl::Time refresh_cutoff_time = Clock::Real().Now();
  absl::Status result;
  // Opens all processors first, so that their initial lists run concurrently.
  for (Processor* processor : processors) result.Update(processor->Open(cluster));
  for (Processor* processor : processors) {
    if (result.ok())
      result = processor->StartWithRefreshCutoff(refresh_cutoff_time, cluster, cancellation);
  }
  if (!result.ok()) Stop(names).IgnoreError();
  return result;
}

absl::Status ProcessorMap::Stop(const std::vector<std::string>& names,
                                absl::Duration grace_period) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Processor*> processors, FindAll(names));
  const Cancellation deadline = Cancellation().WithTimeout(grace_period);
  for (Processor* processor : processors) processor->ShutDownQueue();
  for (Processor* processor : processors) processor->Stop(deadline.remaining());
  return absl::OkStatus();
}

}  // namespace trimtab
