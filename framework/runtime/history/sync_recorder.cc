#include "history/sync_recorder.h"

#include <algorithm>

#include "history/sync_span.h"
#include "processor/sources.h"
#include "sync/sync_events.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/base/log.h"

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxHistoryErrorBytes = 1024;

}  // namespace

SyncRecorder::SyncRecorder(const Dependencies& dependencies, const Work& work)
    : deps_(dependencies),
      work_(work),
      span_(deps_.tracer != nullptr ? Span(deps_.tracer, {}, StrCat("sync ", deps_.spec.name))
                                    : Span()),
      trigger_events_(deps_.pending_trigger_events.Extract(work.key())) {}

void SyncRecorder::OnWrite(const Write& write, std::string_view cluster,
                           const absl::StatusOr<Response>& response) {
  write_recorder_.RecordWrite(write, cluster, response);
  if (response.ok()) ExtendCausalChain(write, cluster);
}

void SyncRecorder::OnWriteSkipped(std::string object, std::string_view subresource) {
  write_recorder_.RecordSkippedWrite(std::move(object), std::string(subresource));
}

void SyncRecorder::OnFinish(const Result& result, bool is_paused, SyncEvents& events) {
  const ProcessorSpec& spec = deps_.spec;
  const absl::Duration duration = deps_.clock.Now() - work_.started();
  SyncRecord record = ExtractRecord(result, is_paused, duration);
  if (const auto skipped_count = std::ranges::count(record.writes, WriteRecord::Outcome::kSkipped,
                                                    &WriteRecord::outcome)) {
    deps_.skipped_write_count += skipped_count;
  }
  if (spec.settings.hot_loops) DetectHotLoop(record, events);
  RecordSyncInSpan(spec.name, spec.sources[0].resource.kind, work_.key(), record, span_);
  deps_.last_errors.RecordSync(work_.key(), record);
  deps_.history.Add(work_.key(), std::move(record));
  deps_.metrics.Record(work_, result, duration, spec.settings.timeout);
}

void SyncRecorder::ExtendCausalChain(const Write& write, std::string_view cluster) {
  const std::shared_ptr<CausalChainIndex>& index = deps_.spec.causal_chains;
  if (index == nullptr || !deps_.spec.settings.hot_loops) return;
  if (causal_chain_ == nullptr) {
    trigger_events_.ComputeDiff();
    // A throttled key starts a new chain, which resets the iteration counts of the other keys in
    // its cycle. Those keys need no throttling of their own, because one delay slows the whole
    // cycle.
    const TriggerEvents no_events;
    causal_chain_ = index->ExtendChain(
        StrCat(deps_.spec.name, " ", work_.key()),
        deps_.loops.IsThrottled(work_.key()) ? no_events : trigger_events_, work_.started());
  }
  index->RecordWrite(DescribeObject(write.resource, write.key.ToString(), cluster), causal_chain_,
                     work_.started());
}

SyncRecord SyncRecorder::ExtractRecord(const Result& result, bool is_paused,
                                       absl::Duration duration) {
  using Outcome = SyncRecord::Outcome;
  SyncRecord record{.outcome = is_paused
                                   ? Outcome::kPaused
                                   : (result.again_after() ? Outcome::kAgain : Outcome::kDone),
                    .cause = work_.cause().kind,
                    .start_time = work_.started(),
                    .queue_duration = work_.waited(),
                    .duration = duration,
                    .again_after = result.ok() ? result.again_after().value_or(absl::ZeroDuration())
                                               : absl::ZeroDuration(),
                    .trigger_events = std::move(trigger_events_),
                    .writes = write_recorder_.ExtractWrites()};
  if (!result.ok()) {
    record.outcome = IsTerminal(result.status()) ? Outcome::kTerminal : Outcome::kFailed;
    record.error = SanitizeUtf8(ToStdStringView(result.status().message()), kMaxHistoryErrorBytes);
  }
  return record;
}

void SyncRecorder::DetectHotLoop(SyncRecord& record, SyncEvents& events) {
  const std::optional<HotLoop> loop =
      deps_.loops.RecordSync(work_.key(), record, causal_chain_.get());
  if (!loop) return;
  const std::string message =
      StrCat("slowing down a hot loop: ", loop->ToString(), "; if it is intended, set tuning.",
             deps_.spec.name, ".hotLoops to false");
  LogWarning(message);
  events.AddWarning("HotLoop", message);
}

}  // namespace trimtab::runtime_internal
