#include "history/sync_span.h"

#include "absl/strings/str_join.h"

namespace trimtab::runtime_internal {

void RecordSyncInSpan(std::string_view processor_name, std::string_view kind, std::string_view key,
                      SyncRecord& sync, Span& span) {
  SpanData* data = span.data();
  if (data == nullptr) return;
  span.SetAttribute("trimtab.processor", processor_name);
  span.SetAttribute("trimtab.kind", kind);
  span.SetAttribute("trimtab.key", key);
  span.SetAttribute("trimtab.cause", Cause{sync.cause}.ToString());
  span.SetAttribute("trimtab.result", sync.GetResultName());
  span.SetAttribute("trimtab.queue_wait_us", absl::ToInt64Microseconds(sync.queue_duration));
  if (sync.has_failed()) span.SetStatus(absl::UnknownError(sync.error));
  sync.trigger_events.ComputeDiff();
  for (TriggerEvent& event : sync.trigger_events.recorded) {
    if (event.change_id.empty()) continue;
    const FieldChanges& fields = event.fields;
    SpanAttributes attributes = {{"trimtab.object", event.object},
                                 {"trimtab.cause", Cause{event.kind}.ToString()}};
    if (!fields.manager.empty()) attributes.emplace_back("trimtab.manager", fields.manager);
    if (!fields.paths.empty())
      attributes.emplace_back("trimtab.fields", absl::StrJoin(fields.paths, ","));
    data->triggers.push_back({.change_id = std::exchange(event.change_id, {}),
                              .is_from_trimtab = event.is_from_trimtab,
                              .time = data->start_time + (event.time - sync.start_time),
                              .attributes = std::move(attributes)});
  }
}

}  // namespace trimtab::runtime_internal
